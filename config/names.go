package config

import (
	"fmt"
	"strings"

	"github.com/starload/starload/internal/identifier"
)

// FileDate is the column that holds the date in a file's name, for each row of that file.
const FileDate = "file_date"

// formatSuggestion returns the end of a message about an unknown name: the closest of candidates, or else all of them.
func formatSuggestion(name string, candidates []string) string {
	if closest := identifier.ClosestName(name, candidates); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if len(candidates) == 0 {
		return "there are none"
	}
	return "choose from " + quoteAll(candidates)
}

func quoteAll[S ~string](names []S) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

// buildDefaultTableName returns prefix + name, quoted if [identifier.SplitTable] would not read it as one part.
func buildDefaultTableName(prefix, name string) string {
	if strings.ContainsAny(name, `".`) {
		return `"` + prefix + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return prefix + name
}
