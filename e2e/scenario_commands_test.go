package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starload/starload/internal/pgtest"
)

func (s *scenario) requireExitCode(args []string) {
	code, err := strconv.Atoi(args[0])
	s.Check(err)
	s.runAndCheck(code, args[1], args[2:])
}

// runAndCheck runs program, requires the exit code, and checks the invariants of every load.
func (s *scenario) runAndCheck(code int, program string, args []string) {
	dry := slices.Contains(args, "--dry-run")
	loads := code == 0 && len(args) > 0 && (args[0] == "load" || args[0] == "reprocess") && !slices.Contains(args, "--help")
	var before tableDump
	if dry || loads {
		before = s.dumpTables(dry)
	}
	s.runProgram(code, program, args)
	switch {
	case dry:
		s.requireSame("the dry run", before, s.dumpTables(dry))
	case loads && !s.skipsInvariants:
		s.checkInvariants(program, args, before)
	}
}

func (s *scenario) runProgram(expected int, program string, args []string) {
	got := 0
	err := s.Exec(program, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	s.Check(err)
	if got != expected {
		s.Fatalf("exit code %d, expected %d", got, expected)
	}
}

// loadTwice loads, then repeats the load and requires that it changes nothing. The script sees the first output.
func (s *scenario) loadTwice(args []string) {
	s.runAndCheck(0, args[0], args[1:])
	stdout, stderr, before := s.ReadFile("stdout"), s.ReadFile("stderr"), s.dumpTables(false)
	s.Logf("repeating the load")
	s.runProgram(0, args[0], args[1:])
	s.requireSame("the repeated load", before, s.dumpTables(false))
	fmt.Fprint(s.Stdout(), stdout)
	fmt.Fprint(s.Stderr(), stderr)
}

// requireJSON requires that standard output is one document, with these values at these paths.
func (s *scenario) requireJSON(args []string) {
	for pair := range slices.Chunk(args, 2) {
		if got := s.jsonAt(pair[0]); got != pair[1] {
			s.Fatalf("%s is %s, expected %s", pair[0], got, pair[1])
		}
	}
}

func (s *scenario) jsonAt(path string) string {
	var node json.RawMessage
	s.Check(json.Unmarshal([]byte(s.ReadFile("stdout")), &node))
	for name := range strings.SplitSeq(path, ".") {
		if node = jsonChild(node, name); node == nil {
			return "absent"
		}
	}
	text := string(node)
	if strings.HasPrefix(text, `"`) {
		s.Check(json.Unmarshal(node, &text))
	}
	return text
}

func jsonChild(node json.RawMessage, name string) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(node, &fields) == nil {
		return fields[name]
	}
	var items []json.RawMessage
	if json.Unmarshal(node, &items) != nil {
		return nil
	}
	if name == "length" {
		return json.RawMessage(strconv.Itoa(len(items)))
	}
	if i, err := strconv.Atoi(name); err == nil && i < len(items) {
		return items[i]
	}
	return nil
}

// writeFile saves the indented block. On Citus it adds distribute_by to the default fact table, so that the scripts
// use several nodes.
func (s *scenario) writeFile(args []string) {
	const usual = "\ncolumns = [\"order_id\""
	content := s.unquoteArgument(args[1])
	if pgtest.Citus() {
		content = strings.ReplaceAll(content, usual, "\ndistribute_by = \"order_id\""+usual)
	}
	s.saveFile(args[0], []byte(content))
}

func (s *scenario) appendFile(args []string) {
	s.saveFile(args[1], []byte(s.ReadFile(args[1])+s.ReadFile(args[0])))
}

func (s *scenario) saveFile(name string, content []byte) {
	path := s.MkAbs(name)
	s.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.Check(os.WriteFile(path, content, 0o600))
}

// editFile replaces text in a file; the new text may hold Go's escapes.
func (s *scenario) editFile(args []string) {
	content := s.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		s.Fatalf("%s does not hold %q", args[0], args[1])
	}
	replacement, err := strconv.Unquote(`"` + strings.ReplaceAll(args[2], `"`, `\"`) + `"`)
	s.Check(err)
	s.saveFile(args[0], []byte(strings.ReplaceAll(content, args[1], replacement)))
}

// corruptFiles corrupts every file that matches the pattern args[1], by the method args[0].
func (s *scenario) corruptFiles(args []string) {
	paths, err := filepath.Glob(s.MkAbs(args[1]))
	s.Check(err)
	if len(paths) == 0 {
		s.Fatalf("no file matches %s", args[1])
	}
	for _, path := range paths {
		content := []byte(s.ReadFile(path))
		switch args[0] {
		case "flip":
			for i := len(content) / 2; i < len(content); i++ {
				content[i] ^= 1
			}
		case "halve":
			content = content[:len(content)/2]
		case "empty":
			content = nil
		default:
			s.Fatalf("unknown damage %q", args[0])
		}
		s.saveFile(path, content)
	}
}
