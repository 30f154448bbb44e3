// Package envvar expands the references to environment variables in settings.
package envvar

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/starload/starload/fault"
)

// Reference matches ${NAME}. It does not match $NAME, as os.Expand would, because a password may contain that.
var Reference = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// GetName returns the NAME of a match of [Reference].
func GetName(reference string) string { return reference[len("${") : len(reference)-len("}")] }

// Expand replaces each ${NAME} in connString with that environment variable, so that passwords
// need not be in the configuration file. The error for an unset variable matches [fault.ErrUsage].
func Expand(connString string) (string, error) {
	var unset []error
	expanded := Reference.ReplaceAllStringFunc(connString, func(reference string) string {
		name := GetName(reference)
		value, ok := os.LookupEnv(name)
		if !ok {
			unset = append(unset, fmt.Errorf("the connection string uses %s, which is not set; export %s", reference, name))
		}
		return value
	})
	if len(unset) > 0 {
		return "", fault.Usage(errors.Join(unset...))
	}
	return expanded, nil
}
