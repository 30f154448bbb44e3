package embedded

import (
	"os"
	"os/exec"
)

const unicodeLocale = "C.UTF-8"

const installCommand = "sudo apt-get install postgresql (Debian, Ubuntu), " +
	"sudo dnf install postgresql-server (Fedora, RHEL) or sudo apk add postgresql (Alpine)"

var installPatterns = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin"}

// stopWithParent makes cmd shut down when this process exits, even if it is killed.
func stopWithParent(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = fastShutdown }

// passDataDir returns the path by which cmd finds the data directory.
// The server's account may lack access to a parent directory, such as /root,
// so it inherits an open file descriptor.
func passDataDir(cmd *exec.Cmd, data string) (path string, release func(), err error) {
	if cmd.SysProcAttr.Credential == nil {
		return data, func() {}, nil
	}
	directory, err := os.Open(data)
	if err != nil {
		return "", nil, err
	}
	cmd.ExtraFiles = []*os.File{directory}
	return "/proc/self/fd/3", func() { _ = directory.Close() }, nil
}
