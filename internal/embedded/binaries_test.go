//go:build unix

package embedded

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// hideInstallations leaves only PATH to search, and a mirror that answers with handler.
func hideInstallations(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	mirror := httptest.NewServer(handler)
	patterns, downloads := installPatterns, t.TempDir()
	installPatterns, downloadDir = nil, func() (string, error) { return downloads, nil }
	t.Cleanup(func() {
		installPatterns, downloadDir = patterns, defaultDownloadDir
		mirror.Close()
	})
	t.Setenv(mirrorVariable, mirror.URL)
	for _, name := range []string{"PATH", "CONDA_PREFIX", binVariable} {
		t.Setenv(name, "")
	}
}

// createFakeInstallation makes a directory of programs that only report a version.
func createFakeInstallation(t *testing.T, version string) string {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"initdb", "postgres", "psql"} {
		requireNoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho '"+name+" (PostgreSQL) "+version+"'\n"), 0o700))
	}
	return bin
}

func TestBinariesMatchTheData(t *testing.T) {
	hideInstallations(t, http.NotFound)
	v13 := createFakeInstallation(t, "13.9")
	v16 := createFakeInstallation(t, "16.2 (Debian 16.2-1)")
	v18 := createFakeInstallation(t, "18beta1")
	t.Setenv("PATH", strings.Join([]string{v13, v16, v18}, ":"))
	for requiredMajor, expected := range map[int]string{anyMajor: v16, 16: v16, 18: v18} {
		if got, err := findServerBinaries(t.Context(), account{}, requiredMajor, nil); got != expected {
			t.Errorf("for version %d: got %q, %v; expected %q", requiredMajor, got, err, expected)
		}
	}

	t.Setenv(binVariable, v18)
	if got, err := findServerBinaries(t.Context(), account{}, anyMajor, nil); got != v18 {
		t.Errorf("got %q, %v; expected the chosen %q", got, err, v18)
	}
	if got, err := Program(t.Context(), "psql"); got != filepath.Join(v18, "psql") {
		t.Errorf("got %q, %v; expected psql in the chosen %q", got, err, v18)
	}
	_, err := findServerBinaries(t.Context(), account{}, 16, nil)
	checkErrorContains(t, err, binVariable, "version 18", "version 16")
}

func TestDataOfAMissingVersionIsKept(t *testing.T) {
	hideInstallations(t, http.NotFound)
	dir := t.TempDir()
	version := filepath.Join(dir, "data", "PG_VERSION")
	requireNoError(t, os.Mkdir(filepath.Dir(version), 0o700))
	requireNoError(t, os.WriteFile(version, []byte("14\n"), 0o600))
	_, err := Start(t.Context(), dir, nil)
	checkErrorContains(t, err, "needs PostgreSQL 14", installCommand)
	_, err = os.Stat(version)
	requireNoError(t, err)
}

func TestAFailedDownloadNamesTheInstallCommand(t *testing.T) {
	requestedPaths := make(chan string, 1)
	hideInstallations(t, func(w http.ResponseWriter, r *http.Request) {
		requestedPaths <- r.URL.Path
		http.NotFound(w, r)
	})
	var lastMessage string
	_, err := Start(t.Context(), t.TempDir(), func(message string) { lastMessage = message })
	checkErrorContains(t, err, "404", installCommand)
	path := <-requestedPaths
	if !strings.Contains(path, string(pinnedReleases[downloadedMajor])) || !strings.Contains(lastMessage, "downloading") {
		t.Errorf("requested %q after the message %q", path, lastMessage)
	}
}

func TestADownloadWithOtherContentIsRefused(t *testing.T) {
	hideInstallations(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "not PostgreSQL") })
	_, err := Program(t.Context(), "psql")
	checkErrorContains(t, err, "psql", "SHA-256", installCommand)
}
