package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/value"
)

// maxListedNames limits the column names in one message.
const maxListedNames = 40

// Column is a column that the caller requests from a source.
type Column struct {
	Name string
	Type value.Type
	// Required makes a NULL a bad row.
	Required bool
	// Sparse lets every row of a JSON Lines file lack it, until [Input.RequireSparse] is called.
	Sparse bool
}

// binding maps a requested column to the source of its values. With neither sourceIndexes nor isFileDate, every value is NULL.
type binding struct {
	Column
	// sourceIndexes are indexes into Input.columns. The first that has a field in a row supplies the value.
	sourceIndexes []int
	isFileDate    bool
}

// Bind matches columns to the source's columns by name and alias, and returns the names of the
// unmatched source columns. A batch's column indexes are those of columns.
func (in *Input) Bind(columns []Column) (ignored []string, err error) {
	known := in.indexColumnsByName()
	in.bindings = make([]binding, len(columns))
	for i, c := range columns {
		if in.bindings[i], err = in.bindColumn(c, known); err != nil {
			return nil, err
		}
	}
	has := func(int) bool { return true }
	if r, ok := in.reader.(*jsonReader); ok {
		r.bindAllAliases(in.bindings)
		if r.isFullySampled {
			has = r.hasSeenColumn
		}
		in.defersSparseCheck = true
	}
	if err := in.requireColumns(has); err != nil {
		return nil, err
	}
	in.boundIndexes = nil
	for _, b := range in.bindings {
		in.boundIndexes = append(in.boundIndexes, b.sourceIndexes...)
	}
	slices.Sort(in.boundIndexes)
	in.boundIndexes = slices.Compact(in.boundIndexes)
	in.hasUnlistedColumns = in.countUnlistedColumns() > 0
	return in.listUnboundNames(), nil
}

func (in *Input) isBound(sourceIndex int) bool {
	_, used := slices.BinarySearch(in.boundIndexes, sourceIndex)
	return used
}

// countUnlistedColumns includes unnamed columns, except those at the end of a CSV header, which hold no values.
func (in *Input) countUnlistedColumns() int {
	if r, isCSV := in.reader.(*csvReader); isCSV {
		usedCount, _ := slices.BinarySearch(in.boundIndexes, r.namedColumnCount)
		return r.namedColumnCount - usedCount
	}
	return len(in.columns) - len(in.boundIndexes)
}

func (in *Input) listUnboundNames() []string {
	var names []string
	for sourceIndex, c := range in.columns {
		if !in.isBound(sourceIndex) && c.name != "" {
			names = append(names, c.name)
		}
	}
	return names
}

func (in *Input) indexColumnsByName() map[string][]int {
	known := make(map[string][]int, len(in.columns))
	for sourceIndex, c := range in.columns {
		if c.name != "" {
			normalized := identifier.NormalizeName(c.name)
			known[normalized] = append(known[normalized], sourceIndex)
		}
	}
	return known
}

// listSourceNames returns the normalized name and aliases of column, in order of precedence.
func (o *Options) listSourceNames(column string) []string {
	names := []string{identifier.NormalizeName(column)}
	for _, alias := range o.Source.Aliases[column] {
		names = append(names, identifier.NormalizeName(alias))
	}
	return names
}

func (o *Options) isOptional(column string) bool {
	return slices.Contains(o.Source.Optional, column)
}

// bindColumn returns the binding of c, given the result of indexColumnsByName as
// known. It refuses an ambiguous or unsupported source column.
func (in *Input) bindColumn(c Column, known map[string][]int) (binding, error) {
	b := binding{Column: c}
	for _, name := range in.options.listSourceNames(c.Name) {
		found := known[name]
		switch {
		case name == config.FileDate && (in.hasDateInName || in.options.Dated && len(found) == 0):
			b.isFileDate = true
			return b, nil
		case len(found) > 1:
			return b, newRefusal(in.name, fmt.Errorf("its columns %q and %q both match %s; rename one of them",
				in.columns[found[0]].name, in.columns[found[1]].name, c.Name))
		case len(found) == 1 && in.columns[found[0]].bindErr != nil:
			return b, newRefusal(in.name, fmt.Errorf("column %s: %w", c.Name, in.columns[found[0]].bindErr))
		case len(found) == 1:
			b.sourceIndexes = found
			return b, nil
		}
	}
	return b, nil
}

// RequireSparse refuses a streamed source in which no row had some [Column.Sparse] column.
func (in *Input) RequireSparse() error {
	in.defersSparseCheck = false
	r, ok := in.reader.(*jsonReader)
	if !ok {
		return nil
	}
	return in.requireColumns(r.hasSeenColumn)
}

// requireColumns refuses a non-empty source that lacks a required column. has reports whether the source column at an index exists.
func (in *Input) requireColumns(has func(sourceIndex int) bool) error {
	var missing []string
	for _, b := range in.bindings {
		hasSource := b.isFileDate || b.Sparse && in.defersSparseCheck || slices.ContainsFunc(b.sourceIndexes, has)
		if !hasSource && !in.options.isOptional(b.Name) && !slices.Contains(missing, b.Name) {
			missing = append(missing, b.Name)
		}
	}
	if len(missing) == 0 || in.isEmpty {
		return nil
	}
	return newRefusal(in.name, fmt.Errorf("no column %s; it has %s. %s",
		strings.Join(missing, ", "), formatNames(in.Header()), in.adviseOnMissing(missing[0])))
}

func (in *Input) adviseOnMissing(column string) string {
	if identifier.NormalizeName(column) == config.FileDate {
		return "Put {date} in source.path, or give --as-of"
	}
	if _, isCSV := in.reader.(*csvReader); isCSV && len(in.columns) == 1 {
		return "If that is several names, set source.delimiter; otherwise add the column's name to source.aliases"
	}
	const ifAbsent = "if it may be absent, list it in source.optional, which makes it NULL in every row of such a source"
	if near := identifier.ClosestName(column, in.Header()); near != "" {
		return fmt.Sprintf("If it is %q, add that name to source.aliases; %s", near, ifAbsent)
	}
	return "If it has another name, add that to source.aliases; " + ifAbsent
}

func formatNames(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListedNames)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > maxListedNames {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxListedNames))
	}
	return strings.Join(quoted, ", ")
}

// getField returns the field of r for this binding, or nil for NULL.
func (b *binding) getField(r *row) []byte {
	for _, sourceIndex := range b.sourceIndexes {
		if field := r.fields[sourceIndex]; field != nil {
			return field
		}
	}
	return nil
}
