//go:build unix

package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// socketParent ignores TMPDIR, which may be long, or closed to the server's account.
const socketParent = "/tmp"

type shutdownMode = syscall.Signal

const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

func (p *Postmaster) sendSignal(mode shutdownMode) error { return p.cmd.Process.Signal(mode) }

// newDetachedProcAttr keeps a terminal's Ctrl-C from reaching the supervisor.
func newDetachedProcAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// account is the user that runs the server. A nil credential means the current user.
type account struct{ credential *syscall.Credential }

// selectAccount returns the account that runs the server of the directory data. PostgreSQL refuses to run as root, so
// for root it is the directory's owner, else postgres, else nobody.
func selectAccount(data string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	if uid, gid := getOwner(data); uid != 0 {
		return account{&syscall.Credential{Uid: uid, Gid: gid}}, nil
	}
	systemUser, err := user.Lookup("postgres")
	if err != nil {
		systemUser, err = user.Lookup("nobody")
	}
	if err != nil {
		return account{}, fmt.Errorf("PostgreSQL does not run as root; add an account named postgres, or run as another user: %w", err)
	}
	return account{&syscall.Credential{Uid: parseID(systemUser.Uid), Gid: parseID(systemUser.Gid)}}, nil
}

func parseID(decimal string) uint32 {
	n, _ := strconv.ParseInt(decimal, 10, 64) // always a number on Unix
	return uint32(n)
}

// getOwner returns the owner of path, or root if path does not exist.
func getOwner(path string) (uid, gid uint32) {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return 0, 0
	}
	return stat.Uid, stat.Gid
}

// chownTree makes the account the owner of dir and its contents, which root created or copied.
func (a account) chownTree(dir string) error {
	if uid, _ := getOwner(dir); a.credential == nil || uid == a.credential.Uid {
		return nil
	}
	var paths []string
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	// Change dir itself last: its owner marks the work as done, and the account has no access until then.
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		err = os.Lchown(paths[i], int(a.credential.Uid), int(a.credential.Gid))
	}
	return err
}

// grantAccess makes the parent directories of a release that root downloaded readable by the server's account.
func grantAccess(downloads, release string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return errors.Join(os.Chmod(downloads, 0o755), os.Chmod(filepath.Dir(release), 0o755))
}

func (a account) newCommand(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/" // the account may not be able to enter the working directory
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}
