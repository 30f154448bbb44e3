package config

import (
	"os"
	"strings"

	"github.com/starload/starload/internal/envvar"
)

// expandTableName replaces each ${NAME} in a setting that names a table or sequence. The result is
// only ever read by [identifier.SplitTable], and a value between double quotes stays within them.
func expandTableName(scope errorScope, setting string, name *string) {
	var expanded strings.Builder
	end := 0
	for _, match := range envvar.Reference.FindAllStringIndex(*name, -1) {
		reference := (*name)[match[0]:match[1]]
		value, ok := os.LookupEnv(envvar.GetName(reference))
		if !ok {
			scope.addProblem(setting, "%s is not set; export %s", reference, envvar.GetName(reference))
			return
		}
		if strings.Count((*name)[:match[0]], `"`)%2 == 1 {
			value = strings.ReplaceAll(value, `"`, `""`)
		}
		expanded.WriteString((*name)[end:match[0]] + value)
		end = match[1]
	}
	switch result := expanded.String() + (*name)[end:]; {
	case end == 0:
	case result == "" || envvar.Reference.MatchString(result):
		scope.addProblem(setting, "%q expands to %q, which is not a name; correct the environment variable", *name, result)
	default:
		*name = result
	}
}
