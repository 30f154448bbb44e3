package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// console writes all output for the user, and escapes the control characters in it.
type console struct {
	out      *checkedWriter
	stderr   io.Writer
	progress *progress
	// isTerminal is true if standard output is a terminal.
	isTerminal bool
	// isJSON suppresses the printed results. They go in the [Document] instead, with the text in captured.
	isJSON   bool
	captured strings.Builder
	// zone is the zone in which times are parsed and printed.
	zone *time.Location
}

func newConsole(stdout, stderr io.Writer, json bool) *console {
	_, terminal := getTerminalWidth(stdout)
	return &console{
		out:        &checkedWriter{writer: stdout},
		stderr:     stderr,
		progress:   newProgress(stderr),
		isTerminal: terminal,
		isJSON:     json,
		zone:       time.UTC,
	}
}

func getTerminalWidth(w io.Writer) (columns int, isTerminal bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	return columns, err == nil
}

// checkedWriter records the first write error, so that the command can report it once, at its end.
type checkedWriter struct {
	writer io.Writer
	err    error
}

func (w *checkedWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.writer.Write(p)
	}
	return n, w.err
}

// getTextWriter returns the writer for a result that is already text, such as help or a generated block.
func (c *console) getTextWriter() io.Writer {
	if c.isJSON {
		return &c.captured
	}
	return c.out
}

// printMessage prints a message on standard error.
func (c *console) printMessage(message string) {
	c.progress.clearBar()
	fmt.Fprintln(c.stderr, escapeLines(message))
}

// printf prints one line of results.
func (c *console) printf(format string, args ...any) {
	c.writeLine(escapeLine(fmt.Sprintf(format, args...)))
}

func (c *console) printBlankLine() { c.writeLine("") }

func (c *console) writeLine(escaped string) {
	if !c.isJSON {
		c.progress.clearBar()
		fmt.Fprintln(c.out, escaped)
	}
}
