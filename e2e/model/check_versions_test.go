package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

// row is a stored version, with a half-open range whatever its layout.
type row struct {
	Surrogate int64
	Member    int
	From, To  int64
	// Values are as in [historytest.Row], with "" for NULL.
	Values []string
	// Flags lists those that are set.
	Flags []string
	// Links are the optionalLinks that the table has, with 0 for NULL.
	Links []int64
}

func (r row) hasFlag(flag string) bool { return slices.Contains(r.Flags, flag) }

// observedTable is the state of a dimension's table at the last check.
type observedTable struct {
	rows []row
	// spans are each member's rows that are not empty, in time order.
	spans map[int][]row
	// memberBySurrogate holds the member of every surrogate key that was ever stored.
	memberBySurrogate map[int64]int
	// inferred holds the members that had a placeholder before they had a version.
	inferred map[int]bool
	// undone is true if any run was undone, and justUndone if that was the last command.
	undone, justUndone bool
}

// findVersion returns the member's row that contains a time.
func (s *observedTable) findVersion(member int, at int64) (row, bool) {
	for _, r := range s.spans[member] {
		if r.From <= at && at < r.To {
			return r, true
		}
	}
	return row{}, false
}

var valueColumns = []string{"id", "tier", "city", "name", "joined", "previous_city", "current_city"}

func (w *warehouse) readRows(dim *dimension) []row {
	if !w.tableExists(dim.sqlName) {
		return nil
	}
	values, types := make([]string, len(valueColumns)), dim.columnTypes()
	for i, name := range valueColumns {
		values[i] = "''"
		if types[name] != "" {
			values[i] = "coalesce(" + strings.Replace(name, "tier", "trim_scale(tier)", 1) + "::text, '')"
		}
	}
	var flags []string
	for _, flag := range dim.filterEnabled(slices.Concat(defaultFlags, optionalFlags)...) {
		flags = append(flags, fmt.Sprintf("case %s when true then '%s' when false then null else 'misspelled' end",
			dim.flagIsSetSQL(flag), flag))
	}
	return queryRows[row](w, fmt.Sprintf(`select %[1]s_sk::bigint, %s, %s, array[%s], array_remove(array[%s]::text[], null),
		array_replace(array[%s]::bigint[], null, 0)
		from %s where %[1]s_sk <> -1 order by 3, 4`,
		dim.name, dim.key.member, w.rangeSQL(dim), strings.Join(values, ", "), strings.Join(flags, ", "),
		strings.Join(dim.filterEnabled(optionalLinks...), ", "), dim.sqlName))
}

func (w *warehouse) rangeSQL(dim *dimension) string {
	if dim.rangeType == "" {
		return fmt.Sprintf("%d, %d", w.beginningTime(), int64(history.MaxTime))
	}
	to, step := w.localTimestampSQL("valid_to", dim.rangeType), "0"
	if dim.has["inclusive"] {
		step = cmp.Or(map[string]string{"date": "1 day", "integer": "1 day", "timestamp(0)": "1 second"}[dim.rangeType], "1 microsecond")
	}
	return fmt.Sprintf("%s, case when %s is not distinct from nullif('%s', 'null')::timestamp then %d else %s end",
		w.microsSQL(w.localTimestampSQL("valid_from", dim.rangeType)), to, dim.openEnd, int64(history.MaxTime),
		w.microsSQL(to+" + interval '"+step+"'"))
}

func (w *warehouse) checkVersions(dim *dimension) {
	w.t.Helper()
	rows := w.readRows(dim)
	w.checkLogged(dim, rows)
	w.checkSurrogates(dim, rows)
	w.saveRows(dim, rows)
	// A placeholder that is filled keeps its start, whatever first_version says.
	filled := w.buildTimelines(dim, false)
	for member, line := range w.buildTimelines(dim, dim.has["observed"]) {
		w.checkNeighbours(dim, dim.spans[member])
		difference := w.diffMember(dim, member, line)
		if difference != "" && (!dim.inferred[member] || w.diffMember(dim, member, filled[member]) != "") {
			w.t.Fatal(difference)
		}
	}
}

// diffMember returns "" if line allows the member's non-inferred versions, and otherwise describes the difference.
func (w *warehouse) diffMember(dim *dimension, member int, line timeline) string {
	// Without ranges a row cannot be withdrawn, and every value is of type 0 or 1.
	if line.isIndeterminate || dim.rangeType == "" && (line.hasSuperseded || dim.undone && len(line.observed) == 0) {
		return ""
	}
	formatRow := func(rows []row) string {
		var formatted lines
		for _, r := range rows {
			formatted.addLineIf(!r.hasFlag("is_inferred"), "  %s", w.formatRow(r, dim.comparedColumns(line)))
		}
		return formatted.String()
	}
	got, allowed := formatRow(dim.spans[member]), line.allowedHistories()
	if slices.ContainsFunc(allowed, func(versions []history.Version) bool { return formatRow(w.rowsOf(dim, versions)) == got }) {
		return ""
	}
	return fmt.Sprintf("member %d of %s has\n%sand the model has\n%s", member, dim.name, got, formatRow(w.rowsOf(dim, allowed[0])))
}

func (w *warehouse) saveRows(dim *dimension, rows []row) {
	w.t.Helper()
	dim.rows = rows
	dim.spans = map[int][]row{}
	dim.justUndone = false
	for _, r := range rows {
		if r.From < r.To {
			dim.spans[r.Member] = append(dim.spans[r.Member], r)
		} else if r.hasFlag("is_current") {
			w.t.Fatalf("an empty version of %s is current: %+v", dim.name, r)
		}
		// Concurrent loaders may fill a placeholder before any check sees it.
		dim.inferred[r.Member] = dim.inferred[r.Member] || w.isConcurrent ||
			r.hasFlag("is_inferred") && r.From == w.beginningTime() && r.To == history.MaxTime
	}
}

// checkNeighbours checks what follows from the order of a member's rows, placeholders included.
func (w *warehouse) checkNeighbours(dim *dimension, spans []row) {
	w.t.Helper()
	padded := slices.Concat([]row{{To: history.MinTime}}, spans, []row{{}})
	for i, r := range spans {
		links := map[string]int64{"version": int64(i + 1), "previous": padded[i].Surrogate, "next": padded[i+2].Surrogate,
			"latest": spans[len(spans)-1].Surrogate}
		isValid := padded[i].To <= r.From && !r.hasFlag("misspelled") &&
			r.hasFlag("is_insert") == (dim.has["is_insert"] && i == 0) && r.hasFlag("is_update") == (dim.has["is_update"] && i > 0)
		for index, name := range dim.filterEnabled(optionalLinks...) {
			isValid = isValid && r.Links[index] == links[name]
		}
		if !isValid {
			w.t.Fatalf("version %d of a member of %s does not fit its neighbours (links %s): %+v", i+1, dim.name,
				dim.filterEnabled(optionalLinks...), spans)
		}
	}
}

// comparedColumns lists the values and flags that the model knows.
func (dim *dimension) comparedColumns(line timeline) []string {
	comparedColumns := append(dim.filterEnabled("previous_city", "current_city"), "tier", "city")
	if !line.hasSuperseded {
		comparedColumns = append(comparedColumns, dim.filterEnabled("name", "joined")...)
	}
	if dim.rangeType != "" {
		comparedColumns = append(comparedColumns, dim.filterEnabled("is_current", "is_deleted", "logically_deleted", "active")...)
	}
	return comparedColumns
}

// rowsOf gives the model's versions the table's layout.
func (w *warehouse) rowsOf(dim *dimension, versions []history.Version) (rows []row) {
	if dim.rangeType == "" && len(versions) > 0 {
		versions = []history.Version{{From: w.beginningTime(), To: history.MaxTime, Values: versions[len(versions)-1].Values}}
	}
	for _, v := range versions {
		r, logically := row{From: v.From, To: v.To}, v.DeleteKind == history.ByFlag && dim.has["logically_deleted"]
		for _, value := range v.Values {
			r.Values = append(r.Values, string(value))
		}
		for flag, set := range map[string]bool{
			"is_current": v.Current, "is_deleted": v.DeleteKind != history.NotDeleted && !logically, "logically_deleted": logically,
			"active": v.DeleteKind == history.NotDeleted,
		} {
			if set {
				r.Flags = append(r.Flags, flag)
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func (w *warehouse) formatRow(r row, comparedColumns []string) string {
	end := "open"
	if r.To != history.MaxTime {
		end = w.formatLocal(r.To)
	}
	parts := []string{"[" + w.formatLocal(r.From) + ", " + end + ")"}
	for _, name := range comparedColumns {
		if column := slices.Index(valueColumns, name); column > historytest.Key {
			parts = append(parts, name+"="+r.Values[column])
		} else if r.hasFlag(name) {
			parts = append(parts, name)
		}
	}
	return strings.Join(parts, " ")
}
