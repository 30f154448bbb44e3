package envvar

import (
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
)

func TestExpandReplacesOnlyBracedReferencesOnce(t *testing.T) {
	t.Setenv("STARLOAD_TEST_USER", "${ada}")
	got, err := Expand("postgres://${STARLOAD_TEST_USER}:pa$word@db")
	if expected := "postgres://${ada}:pa$word@db"; err != nil || got != expected {
		t.Errorf("got %q and %v, expected %q", got, err, expected)
	}
}

func TestErrorNamesTheUnsetVariableButNotThePassword(t *testing.T) {
	_, err := Expand("password=hunter2 host=${STARLOAD_TEST_UNSET}")
	if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), "STARLOAD_TEST_UNSET") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
