package dimload

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
)

// rejectLog collects a run's bad rows. For a snapshot it also keeps their keys, since a rejected row must not delete its member.
type rejectLog struct {
	rows       *runner.Rejects
	isSnapshot bool
	// badKeys are the keys of the rows that the parser rejected, except those that have a valid row too.
	badKeys map[string]bool
	// refusedKeys are the keys of the rows that the server rejected or a trigger dropped.
	refusedKeys []string
	// firstUnreadableRow is the file and line of the first bad row without a readable key, or "".
	firstUnreadableRow string
}

func newRejectLog(layout *dimension.Layout, record *metadata.Run) *rejectLog {
	return &rejectLog{
		rows:       runner.NewRejects(layout.Config.MaxRejects, record, layout.Table),
		isSnapshot: layout.Config.Feed == config.Snapshot,
		badKeys:    map[string]bool{},
	}
}

// addBadRow adds a row that the parser rejected. It fails once max_rejects is exceeded.
func (l *rejectLog) addBadRow(row badRow) error {
	switch {
	case !l.isSnapshot:
	case row.key != nil:
		l.badKeys[string(row.key)] = true
	case !l.hasUnreadableKey():
		l.firstUnreadableRow = fmt.Sprintf("%s line %d", row.File, row.Line)
	}
	return l.rows.Add(row.BadRow)
}

// addRefusedKey adds the key of a row that the server did not store.
func (l *rejectLog) addRefusedKey(key []byte) {
	if l.isSnapshot {
		l.refusedKeys = append(l.refusedKeys, string(key))
	}
}

// hasUnreadableKey reports whether a bad row of a snapshot could belong to any member, so that none counts as absent.
func (l *rejectLog) hasUnreadableKey() bool { return l.firstUnreadableRow != "" }

// listUnobservedKeys returns the distinct keys in badKeys and refusedKeys, sorted.
func (l *rejectLog) listUnobservedKeys() []string {
	keys := slices.AppendSeq(slices.Clone(l.refusedKeys), maps.Keys(l.badKeys))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// flushIfFull stores the buffered bad rows if the buffer is full.
func (l *rejectLog) flushIfFull(ctx context.Context, txs txProvider) error {
	if !l.rows.IsBufferFull() {
		return nil
	}
	tx, err := txs.acquireTx(ctx)
	if err != nil {
		return err
	}
	return l.rows.Flush(ctx, tx)
}
