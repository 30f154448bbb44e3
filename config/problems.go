package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/rowlimit"
)

// problemList collects every problem of a configuration, so that one error reports them all.
type problemList struct {
	problems []error
	// suppressed holds the paths of the settings that could not be decoded, so that they are not also reported as missing.
	suppressed []string
}

func (r *problemList) joinErrors() error {
	if len(r.problems) == 0 {
		return nil
	}
	return fault.Usage(errors.Join(r.problems...))
}

// errorScope reports the problems of one part of the configuration, such as a dimension or its source.
type errorScope struct {
	list *problemList
	// prefix starts each message, as in `starload.toml: dimension "store": source.`.
	prefix string
}

// enterEntry returns the scope of one element of an array of tables, identified by name, or by index if name is empty.
func (scope errorScope) enterEntry(kind, name string, index int) errorScope {
	if name == "" {
		return errorScope{scope.list, fmt.Sprintf("%s%s %d: ", scope.prefix, kind, index+1)}
	}
	return errorScope{scope.list, fmt.Sprintf("%s%s %q: ", scope.prefix, kind, name)}
}

func (scope errorScope) enterTable(name string) errorScope {
	return errorScope{scope.list, scope.prefix + name + "."}
}

func (scope errorScope) addProblem(setting, format string, args ...any) {
	path := scope.prefix + setting
	if !slices.Contains(scope.list.suppressed, path) {
		scope.list.problems = append(scope.list.problems, fmt.Errorf("%s: %s", path, fmt.Sprintf(format, args...)))
	}
}

// suppressProblems discards further problems of setting, which would be consequences of one already reported.
func (scope errorScope) suppressProblems(setting string) {
	scope.list.suppressed = append(scope.list.suppressed, scope.prefix+setting)
}

func (scope errorScope) addIfError(setting string, err error) {
	if err != nil {
		scope.addProblem(setting, "%v", err)
	}
}

// resolveLimit sets a max_* setting to defaultLimit if it is empty, and validates it.
func (scope errorScope) resolveLimit(setting string, l *Limit, defaultLimit Limit) {
	*l = cmp.Or(*l, defaultLimit)
	if !rowlimit.IsValid(*l) {
		scope.addProblem(setting, `%q is not a limit; write a count, such as 5, or a percentage from "0%%" to "100%%"`, *l)
	}
}

// resolveChoice is [resolveOptionalChoice] with choices[0] as the default.
func resolveChoice[S ~string](scope errorScope, setting string, value *S, choices ...S) {
	*value = cmp.Or(*value, choices[0])
	resolveOptionalChoice(scope, setting, value, choices...)
}

// resolveOptionalChoice lowercases *value, and checks that it is empty or one of choices.
func resolveOptionalChoice[S ~string](scope errorScope, setting string, value *S, choices ...S) {
	lower := S(strings.ToLower(string(*value)))
	if lower != "" && !slices.Contains(choices, lower) {
		scope.addProblem(setting, "%q is not one of %s", *value, quoteAll(choices))
	}
	*value = lower
}

// copyOrDefaultTrue returns a copy of *setting, or true if setting is nil.
func copyOrDefaultTrue(setting *bool) *bool {
	on := setting == nil || *setting
	return &on
}
