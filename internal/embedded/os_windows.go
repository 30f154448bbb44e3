package embedded

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

const unicodeLocale = "en-US"

const installCommand = "winget install PostgreSQL.PostgreSQL.17"

var installPatterns = []string{filepath.Join(os.Getenv("ProgramFiles"), "PostgreSQL", "*", "bin")}

var socketParent = os.TempDir()

type shutdownMode = string

const (
	fastShutdown      = "INT"
	immediateShutdown = "QUIT"
)

// sendSignal uses pg_ctl, since PostgreSQL emulates signals here.
func (p *Postmaster) sendSignal(mode shutdownMode) error {
	select {
	case <-p.exited:
		return os.ErrProcessDone
	default:
	}
	cmd := account{}.newCommand(context.Background(), filepath.Join(p.cluster.bin, "pg_ctl"),
		"kill", mode, strconv.Itoa(p.cmd.Process.Pid))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_ctl kill: %w: %s", err, out)
	}
	return nil
}

// newDetachedProcAttr keeps a console's Ctrl-C from reaching the supervisor.
func newDetachedProcAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// account is who runs the server: always the caller, without an administrator's rights.
type account struct {
	// token is 0 for the caller's own.
	token windows.Token
}

func selectAccount(string) (account, error) {
	token, err := getServerToken()
	if err != nil {
		return account{}, fmt.Errorf("PostgreSQL does not run as an administrator, and dropping those rights failed: %w; "+
			"run as an ordinary user", err)
	}
	return account{token}, nil
}

func (account) chownTree(string) error { return nil }

func grantAccess(_, _ string) error { return nil }

func (a account) newCommand(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Token: syscall.Token(a.token)}
	return cmd
}
