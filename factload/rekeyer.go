package factload

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/internal/value"
)

// rekeyPageRows is how many candidates are resolved and updated at once.
const rekeyPageRows = 50_000

var tidType = value.Type{OID: 27, Name: "tid"}

// rekeyer gives the stored facts of one lookup the surrogate keys that its dimension now has for them.
type rekeyer struct {
	tx         *pg.Tx
	env        dimension.Env
	table      *factTable
	target     *metadata.Target
	lookup     *boundLookup
	resolver   *lookup.Resolver
	checkpoint *metadata.Lookup
	setChecks  *setChecks

	counts rekeyCounts
}

type rekeyCounts struct {
	rekeyed int64
	// orphaned counts the facts whose version no longer exists, and that store no business key.
	orphaned int64
}

// candidate is a fact that may need another key, in wire format: the values of
// [rekeyer.listIdentityColumns], then its stored business key as text, then the business key of its version.
type candidate [][]byte

// The indexes of the first two identity columns in a [candidate].
const (
	eventTimeIndex = iota
	surrogateIndex
)

// rekeyFacts re-keys the facts that the dimension's changes since the checkpoint affect, or all if rechecksAll.
// It then advances the checkpoint to changeSeq.
func (r *rekeyer) rekeyFacts(ctx context.Context, changeSeq int64, rechecksAll bool) (rekeyCounts, error) {
	isUnchecked := r.checkpoint.ChangeSeq == metadata.UncheckedSeq
	filter, err := r.buildCandidateFilter(ctx, rechecksAll || isUnchecked)
	if err != nil {
		return r.counts, err
	}
	hasFacts := true
	if isUnchecked {
		if hasFacts, err = r.resetBounds(ctx); err != nil {
			return r.counts, err
		}
	}
	if hasFacts && len(filter.clauses) > 0 {
		if err := r.recheckCandidates(ctx, filter); err != nil {
			return r.counts, err
		}
	}
	r.checkpoint.ChangeSeq = changeSeq
	r.checkpoint.Bounds.Merge(metadata.EmptyBounds())
	return r.counts, r.target.SaveLookups(ctx, r.tx, r.checkpoint)
}

// resetBounds sets the checkpoint's bounds from the table, which may have facts that Starload did not load.
// It reports whether any fact has an event time.
func (r *rekeyer) resetBounds(ctx context.Context) (hasFacts bool, err error) {
	column := r.lookup.timeColumn
	statement := pg.Statement{SQL: fmt.Sprintf("select max(%s) from %s", column.SQL(), r.table.Table.SQL())}
	err = r.tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		hasFacts = row[0] != nil
		r.checkpoint.Bounds = metadata.EmptyBounds()
		if latest, isValid := column.Type.Instant(row[0], r.env.Zone); isValid {
			r.checkpoint.Bounds.HighWaterMark = latest
		} else if hasFacts {
			r.checkpoint.Bounds.HighWaterMark = history.MaxTime
		}
		return nil
	})
	return hasFacts, err
}

// listIdentityColumns returns the columns that select a fact for an update. Facts that agree
// in them get the same key, so it does no harm that a ctid repeats across partitions.
func (r *rekeyer) listIdentityColumns() []*pg.Column {
	columns := append([]*pg.Column{r.lookup.timeColumn, r.lookup.column}, r.lookup.keyColumns...)
	if r.table.Table.Distributed {
		return columns
	}
	return append(columns, &pg.Column{Name: "ctid", Type: tidType})
}

// recheckCandidates resolves and updates the facts that filter selects, a page at a time.
func (r *rekeyer) recheckCandidates(ctx context.Context, filter candidateFilter) error {
	cursor, err := r.openCandidates(ctx, filter)
	if err != nil {
		return err
	}
	for hasMore := true; hasMore; {
		var page []candidate
		var arena pg.Arena
		hasMore, err = cursor.Fetch(ctx, rekeyPageRows, func(row [][]byte) error {
			page = append(page, arena.CloneRow(row))
			return nil
		})
		if err != nil {
			return err
		}
		rowCount := int64(len(page))
		if hasMore {
			rowCount = lookup.UnknownRowCount
		}
		if err := r.recheckPage(ctx, page, rowCount); err != nil {
			return err
		}
	}
	return cursor.Close(ctx)
}

// recheckPage resolves and updates page, which is part of about rowCount candidates.
func (r *rekeyer) recheckPage(ctx context.Context, page []candidate, rowCount int64) error {
	page, input := r.encodeKeys(ctx, page)
	if len(page) == 0 {
		return nil
	}
	if err := r.resolver.SelectStrategy(ctx, rowCount, false); err != nil {
		return err
	}
	rows := storedFacts{input}
	outcomes, err := lookup.ResolveRows(ctx, []*lookup.Resolver{r.resolver}, rows)
	if err != nil {
		return err
	}
	if err := r.recordUnresolved(ctx, rows, outcomes[0].Unresolved); err != nil {
		return err
	}
	r.checkpoint.Bounds.Add(input.Surrogates, input.Times)
	return r.updateFacts(ctx, page, input.Surrogates)
}

// storedFacts implements [lookup.Rows] for facts that are in the table, and so cannot be parked or rejected.
type storedFacts []*lookup.Batch

func (f storedFacts) ListBatches(int) []*lookup.Batch                 { return f }
func (storedFacts) Exclude(int, []lookup.RowRef, lookup.Exclusion)    {}
func (storedFacts) DropExcluded(rows []lookup.RowRef) []lookup.RowRef { return rows }

// encodeKeys returns those of page whose member is known, and the lookup's input for them. It counts the others as orphaned.
func (r *rekeyer) encodeKeys(ctx context.Context, page []candidate) ([]candidate, *lookup.Batch) {
	layout := r.lookup.layout
	identityCount := len(r.listIdentityColumns())
	parsers := make([]func(string) ([]byte, error), len(r.lookup.keyColumns))
	for part := range parsers {
		parsers[part] = layout.NewValueParser(ctx, layout.Keys.Column(part))
	}
	input := &lookup.Batch{}
	var known []candidate
	var keyValues [][][]byte
	for _, fact := range page {
		eventTime, hasTime := r.lookup.timeColumn.Type.Instant(fact[eventTimeIndex], r.env.Zone)
		values := parseStoredKey(parsers, fact[identityCount:])
		if values == nil {
			values = fact[len(fact)-layout.Keys.Len():]
		}
		data, isComplete := layout.Keys.Append(input.Keys.Data, values)
		if !isComplete || !hasTime {
			r.counts.orphaned++
			continue
		}
		input.Keys.Data = data
		input.Keys.End()
		input.Times = append(input.Times, eventTime)
		known = append(known, fact)
		keyValues = append(keyValues, values)
	}
	input.Surrogates = make([]int64, len(known))
	input.GetKeyValues = func(row int) [][]byte { return keyValues[row] }
	return known, input
}

// parseStoredKey converts the texts of a fact's business key to its dimension's types. It returns nil if a part is NULL or invalid.
func parseStoredKey(parsers []func(string) ([]byte, error), texts [][]byte) (values [][]byte) {
	for part, parse := range parsers {
		wire, err := parse(string(texts[part]))
		if texts[part] == nil || err != nil {
			return nil
		}
		values = append(values, wire)
	}
	return values
}

// recordUnresolved records the rows that got no version, with one interval for each gap in a member's history.
func (r *rekeyer) recordUnresolved(ctx context.Context, batches []*lookup.Batch, rows []lookup.RowRef) error {
	if len(rows) == 0 || r.lookup.keyColumns == nil {
		return nil
	}
	keys := make([][]byte, len(rows))
	for i, ref := range rows {
		keys[i], _ = ref.GetInput(batches)
	}
	versions, err := r.fetchVersions(ctx, keys)
	if err != nil {
		return err
	}
	return recordUnresolved(ctx, r.tx, r.target, r.lookup, batches, rows, func(key []byte, eventTime int64) int64 {
		from, _, _ := history.FindGap(versions[string(key)], eventTime)
		return from
	})
}

// fetchVersions returns the versions of the members with keys, which may repeat, by key.
func (r *rekeyer) fetchVersions(ctx context.Context, keys [][]byte) (map[string][]history.Version, error) {
	versions := map[string][]history.Version{}
	var distinct [][]byte
	for _, key := range keys {
		if _, isSeen := versions[string(key)]; !isSeen {
			versions[string(key)] = nil
			distinct = append(distinct, key)
		}
	}
	members, err := r.lookup.layout.NewReader(r.tx).FetchMembers(ctx, distinct, dimension.RangesOnly)
	for _, member := range members {
		versions[string(member.Key)] = member.Versions
	}
	return versions, err
}

// updateFacts writes surrogates, one for each fact of page, where they differ from the stored keys.
func (r *rekeyer) updateFacts(ctx context.Context, page []candidate, surrogates []int64) error {
	table, identity := r.table.Table, r.listIdentityColumns()
	var changed [][][]byte
	for row, fact := range page {
		field, key, fits := r.resolver.AppendSurrogate(nil, surrogates[row])
		if !fits {
			return r.table.newOverflowError(r.lookup.column, key)
		}
		if wire, _ := pg.CutField(field); !bytes.Equal(wire, fact[surrogateIndex]) {
			changed = append(changed, append(fact[:len(identity):len(identity)], wire))
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if err := r.table.requireWriteCommand("UPDATE"); err != nil {
		return err
	}
	var types []value.Type
	var conditions []string
	for i, column := range identity {
		operator := "is not distinct from"
		if i == eventTimeIndex || column.Type.OID == tidType.OID {
			operator = "="
		}
		types = append(types, column.Type)
		conditions = append(conditions, fmt.Sprintf("%s %s u.c%d", column.Of("f"), operator, i))
	}
	types = append(types, r.lookup.column.Type)
	statement, err := r.env.Server.Unnest(ctx, types, len(changed), func(row, column int) []byte { return changed[row][column] })
	if err != nil {
		return err
	}
	newKeys := statement
	newKeys.SQL = fmt.Sprintf("select c%d as %s from (%s) u", len(identity), r.lookup.column.SQL(), statement.SQL)
	newKeySQL := fmt.Sprintf("u.c%d", len(identity))
	statement.SQL = setColumnSQL(table, r.lookup.column, newKeySQL, statement.SQL, strings.Join(conditions, " and "))
	statement.ByIndex = !table.Distributed && table.Rows > 0
	statement.NoNestedLoop = true
	return r.runUpdate(ctx, statement, newKeys, int64(len(changed)))
}

// runUpdate runs update, which gives rowCount facts the keys that newKeys selects.
func (r *rekeyer) runUpdate(ctx context.Context, update, newKeys pg.Statement, rowCount int64) (err error) {
	// Opening a checker takes as long as the server's checks of about this many rows.
	const minSetCheckRows = 500
	var checker *physical.ForeignKeyChecker
	if rowCount >= minSetCheckRows {
		if checker, err = r.setChecks.openChecker(ctx, r.tx, r.table.Table, physical.Update, []*pg.Column{r.lookup.column}); err != nil {
			return err
		}
	}
	// A later page may infer members, so the dimension must not be locked as a whole.
	_, err = runChecked(ctx, checker, newKeys, rowCount, physical.LockRows, func() error {
		updatedCount, err := r.tx.ExecRaw(ctx, update)
		r.counts.rekeyed += updatedCount
		return err
	})
	return err
}
