package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// superuser is not "starload": the default search_path would then put
// users' tables into the schema of that name.
const superuser = "postgres"

// Cluster is a data directory together with binaries that can run it.
type Cluster struct {
	dir, bin string
}

// Prepare returns the cluster in dir, and creates it if there is none.
// Calls for one directory must not overlap.
func Prepare(ctx context.Context, dir string, onMessage func(string), initdbFlags ...string) (Cluster, error) {
	c := Cluster{dir: dir}
	major, err := c.readMajorVersion()
	if err != nil {
		return c, err
	}
	owner, err := selectAccount(c.dataDir())
	if err != nil {
		return c, err
	}
	if c.bin, err = findServerBinaries(ctx, owner, major, onMessage); err != nil || major != anyMajor {
		return c, err
	}
	onMessage("creating a private PostgreSQL in " + dir)
	return c, c.runInitdb(ctx, initdbFlags)
}

func (c Cluster) dataDir() string { return filepath.Join(c.dir, "data") }

// readMajorVersion returns the major version that wrote the data, or anyMajor if there is no data.
func (c Cluster) readMajorVersion() (int, error) {
	if _, err := os.Lstat(c.dataDir()); errors.Is(err, fs.ErrNotExist) {
		return anyMajor, nil
	}
	version, err := os.ReadFile(filepath.Join(c.dataDir(), "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("%w; run as the user who created the data, or move it away to start with an empty database", err)
	}
	return strconv.Atoi(strings.TrimSpace(string(version)))
}

// runInitdb creates the cluster in a temporary directory and then renames it, so that an interrupted initdb leaves no data directory.
func (c Cluster) runInitdb(ctx context.Context, flags []string) error {
	tempDir, err := os.MkdirTemp(c.dir, "initdb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	// Text sorts by bytes, which is quick and survives upgrades of the C library,
	// while lower() and upper() know all of Unicode.
	defaults := []string{"--username", superuser, "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--lc-ctype", unicodeLocale}
	cmd, release, err := c.newCommand(ctx, "initdb", tempDir, append(defaults, flags...)...)
	if err != nil {
		return err
	}
	defer release()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return os.Rename(tempDir, c.dataDir())
}

// newCommand prepares program to run on the directory data, as the account that owns it. The caller calls release
// after the program has started.
func (c Cluster) newCommand(ctx context.Context, program, data string, args ...string) (cmd *exec.Cmd, release func(), err error) {
	owner, err := selectAccount(data)
	if err != nil {
		return nil, nil, err
	}
	if err := owner.chownTree(data); err != nil {
		return nil, nil, err
	}
	cmd = owner.newCommand(ctx, filepath.Join(c.bin, program))
	stopWithParent(cmd)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isServerVariable), "TZ=UTC")
	data, release, err = passDataDir(cmd, data)
	cmd.Args = append(append(cmd.Args, "-D", data), args...)
	return cmd, release, err
}

// isServerVariable reports whether PostgreSQL would take a setting from this environment entry.
func isServerVariable(entry string) bool {
	return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "LC_") || strings.HasPrefix(entry, "LANG")
}
