package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// dump is rows as sorted lines, each after its table's name.
type dump []string

type text struct{ Text string }

// dumpTables reads those of the tables that exist, less some columns.
func (w *warehouse) dumpTables(tables []string, without ...string) (all dump) {
	w.t.Helper()
	for _, table := range tables {
		if !w.tableExists(table) {
			continue
		}
		for _, row := range queryRows[text](w, fmt.Sprintf("select (to_jsonb(t) - '{%s}'::text[])::text from %s t",
			strings.Join(without, ","), table)) {
			all = append(all, table+" "+row.Text)
		}
	}
	slices.Sort(all)
	return all
}

// writtenTableNames returns the tables that program loads rows into.
func (w *warehouse) writtenTableNames(program string) (names []string) {
	for _, t := range w.tablesOf(program) {
		names = append(names, t.sqlName)
	}
	if program == factloadName {
		names = append(names, "starload.parked")
	}
	return names
}

func (w *warehouse) starTableNames() []string {
	return slices.Concat(w.writtenTableNames(dimloadName), w.writtenTableNames(factloadName))
}

// dumpAll dumps every table including the metadata, every user-visible sequence, and the checksums of the cache files.
func (w *warehouse) dumpAll() dump {
	var tables []string
	for _, t := range queryRows[text](w, "select schemaname || '.' || tablename from pg_tables "+
		"where schemaname in ('public', 'starload')") {
		tables = append(tables, t.Text)
	}
	all := append(w.dumpTables(tables), tables...)
	for _, sequence := range queryRows[text](w, "select concat(sequencename, ' ', last_value) from pg_sequences "+
		"where schemaname = 'public' or sequencename = 'run_numbers'") {
		all = append(all, sequence.Text)
	}
	files, err := filepath.Glob(filepath.Join(w.dir, "cache", "*"))
	requireNoError(w.t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		requireNoError(w.t, err)
		all = append(all, fmt.Sprint(file, xxhash.Sum64(content)))
	}
	slices.Sort(all)
	return all
}

func (w *warehouse) requireSame(what string, got, expected dump) {
	w.t.Helper()
	if !slices.Equal(got, expected) {
		w.t.Fatalf("%s: %d rows for %d\nunexpected:\n  %s\nmissing:\n  %s", what, len(got), len(expected), got.formatDifference(expected),
			expected.formatDifference(got))
	}
}

// formatDifference shows the first few lines that another dump lacks.
func (d dump) formatDifference(other dump) string {
	const maxLines = 5
	only := slices.DeleteFunc(slices.Clone(d), func(line string) bool { _, found := slices.BinarySearch(other, line); return found })
	return strings.Join(only[:min(len(only), maxLines)], "\n  ")
}
