package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const indent = "  "

var (
	commandLine = regexp.MustCompile(`^((?:\[\S+\] )*)(\w+) ?(.*)$`)
	// takesSQL are the commands whose whole line is one argument, free of quoting.
	takesSQL = []string{"sql", "session", "session_start", "table", "let", "await", "export"}
)

// translateScript turns a scenario into plain testscript, keeping its line numbers. An
// indented block becomes the last argument of the command above it, and the
// last successful load is made to run twice.
func translateScript(script string) string {
	lines := strings.Split(script, "\n")
	lastLoad := -1
	for i, line := range lines {
		parts := commandLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		conditions, command, rest := parts[1], parts[2], parts[3]
		block := cutBlock(lines[i+1:])
		switch {
		case slices.Contains(takesSQL, command):
			lines[i] = conditions + command + " " + quoteArgument(rest+"\n"+block)
		case command == "write":
			lines[i] += " " + quoteArgument(block)
		case conditions == "" && isRepeatable(strings.Fields(line)):
			lastLoad = i
		}
	}
	if lastLoad >= 0 {
		lines[lastLoad] = "twice " + lines[lastLoad]
	}
	return strings.Join(lines, "\n")
}

// cutBlock returns the indented lines at the start of lines, and blanks them.
func cutBlock(lines []string) string {
	var block strings.Builder
	for i := 0; i < len(lines) && strings.HasPrefix(lines[i], indent); i++ {
		block.WriteString(lines[i][len(indent):] + "\n")
		lines[i] = ""
	}
	return block.String()
}

func isRepeatable(words []string) bool {
	_, isProgram := programs[words[0]]
	return isProgram && slices.Index(words, "load") == 1 &&
		!slices.ContainsFunc(words, func(w string) bool { return w == "--dry-run" || w == "--help" || w == "-" })
}

// quoteArgument encodes text as a single testscript argument.
func quoteArgument(text string) string {
	return "'" + strings.ReplaceAll(strconv.Quote(text), "'", "''") + "'"
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// unquoteArgument reverses quoteArgument, and expands ${NAME}.
func (s *scenario) unquoteArgument(arg string) string {
	text, err := strconv.Unquote(arg)
	s.Check(err)
	return variable.ReplaceAllStringFunc(text, func(name string) string { return s.Getenv(name[2 : len(name)-1]) })
}
