package pgtest

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/starload/starload/internal/embedded"
)

// MainWithExamples is [Main] for a package whose examples need a database. They
// cannot ask for one, so they share the one that DATABASE_URL names.
func MainWithExamples(m *testing.M) {
	embedded.RunSupervisorIfRequested()
	code, err := runWithExamples(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runWithExamples(m *testing.M) (code int, err error) {
	d, err := sharedDeployment()
	if err != nil {
		return 0, err
	}
	name := fmt.Sprintf("examples_%d", os.Getpid())
	defer func() { err = errors.Join(err, d.dropDatabase(name), d.tearDown()) }()
	connString, err := d.createDatabase(name, "")
	if err != nil {
		return 0, err
	}
	caches, err := os.MkdirTemp("", "examples-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(caches)
	if err := errors.Join(os.Setenv("DATABASE_URL", connString), os.Setenv("XDG_CACHE_HOME", caches)); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
