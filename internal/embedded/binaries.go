package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const (
	// binVariable names the one directory of binaries to use.
	binVariable = "STARLOAD_PG_BIN"
	oldestMajor = 14
	anyMajor    = 0
)

var majorInVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Program returns the path of a PostgreSQL program, such as psql. It downloads PostgreSQL if the program is not installed.
func Program(ctx context.Context, name string) (string, error) {
	for _, bin := range listBinDirs(name) {
		if path, err := exec.LookPath(filepath.Join(bin, name)); err == nil {
			return path, nil
		}
	}
	bin, err := downloadBinaries(ctx, anyMajor, func(string) {})
	if err != nil {
		return "", fmt.Errorf("%s is not installed: %w", name, err)
	}
	return exec.LookPath(filepath.Join(bin, name))
}

// listBinDirs returns the directories that may contain program, in order of preference.
func listBinDirs(program string) []string {
	var bins []string
	if bin := os.Getenv(binVariable); bin != "" {
		bins = append(bins, bin)
	}
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		if _, err := exec.LookPath(filepath.Join(bin, program)); err == nil && filepath.IsAbs(bin) {
			bins = append(bins, bin)
		}
	}
	for _, pattern := range installPatterns {
		found, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(found)              // newest first
		bins = append(bins, found...)
	}
	if conda := os.Getenv("CONDA_PREFIX"); conda != "" {
		bins = append(bins, filepath.Join(conda, "bin"))
	}
	return bins
}

// findServerBinaries returns a directory with binaries of requiredMajor that owner can run, and downloads them if there is none.
func findServerBinaries(ctx context.Context, owner account, requiredMajor int, onMessage func(string)) (string, error) {
	if bin := os.Getenv(binVariable); bin != "" {
		return checkNamedBinaries(ctx, owner, requiredMajor, bin)
	}
	for _, bin := range listBinDirs("initdb") {
		if checkBinaries(ctx, owner, requiredMajor, bin) == nil {
			return bin, nil
		}
	}
	bin, err := downloadBinaries(ctx, requiredMajor, onMessage)
	if err != nil {
		return "", err
	}
	if err := checkBinaries(ctx, owner, requiredMajor, bin); err != nil {
		return "", newInstallError(requiredMajor, fmt.Errorf("the downloaded one does not run here: %w", err))
	}
	return bin, nil
}

func checkNamedBinaries(ctx context.Context, owner account, requiredMajor int, named string) (string, error) {
	bin, err := filepath.Abs(named)
	if err == nil {
		err = checkBinaries(ctx, owner, requiredMajor, bin)
	}
	if err != nil {
		return "", fmt.Errorf("%s=%s: %w; name another directory of PostgreSQL's programs, or unset it", binVariable, named, err)
	}
	return bin, nil
}

func checkBinaries(ctx context.Context, owner account, requiredMajor int, bin string) error {
	out, err := owner.newCommand(ctx, filepath.Join(bin, "postgres"), "--version").CombinedOutput()
	match := majorInVersion.FindSubmatch(out)
	if match == nil {
		return errors.Join(fmt.Errorf("postgres --version printed %q", out), err)
	}
	major, err := strconv.Atoi(string(match[1]))
	switch {
	case major < oldestMajor:
		return fmt.Errorf("version %d is older than %d", major, oldestMajor)
	case requiredMajor != anyMajor && major != requiredMajor:
		return fmt.Errorf("this is version %d, but the data is of version %d", major, requiredMajor)
	}
	return err
}
