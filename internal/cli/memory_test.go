package cli

import (
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/starload/starload/internal/memory"
)

func TestTheMemorySettingLimitsTheRuntime(t *testing.T) {
	const fromEnvironment = 3 << 30
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		setting, variable string
		mapped, expected  int64
	}{
		{"", "", 0, 1_000_000_000 - memory.ExecutableBytes},
		{"memory = '256MiB'", "", 100 << 20, 156<<20 - memory.ExecutableBytes},
		{"memory = '1KB'", "", 0, memory.MinHeapBytes},
		{"memory = '256MiB'", "3GiB", 100 << 20, fromEnvironment},
	} {
		t.Setenv("GOMEMLIMIT", c.variable)
		debug.SetMemoryLimit(fromEnvironment)
		a := &app{console: newConsole(io.Discard, io.Discard, false), configPath: filepath.Join(t.TempDir(), "starload.toml")}
		if err := os.WriteFile(a.configPath, []byte(c.setting), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := a.readPartialConfig(); err != nil {
			t.Fatal(err)
		}
		memory.AddMappedBytes(c.mapped)
		if got := debug.SetMemoryLimit(-1); got != c.expected {
			t.Errorf("%q with GOMEMLIMIT=%s: the limit is %d, expected %d", c.setting, c.variable, got, c.expected)
		}
		memory.AddMappedBytes(-c.mapped)
	}
}
