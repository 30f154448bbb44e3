package dimension

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// KeyAllocator allocates surrogate keys above every stored one, without gaps.
// Where that is safe it counts in memory and advances the sequence afterwards, so that a failed run consumes no key.
type KeyAllocator struct {
	// sequence is quoted, and empty if the table has none.
	sequence string
	mode     sequenceMode
	// reserved are the keys that peekKeys has returned and consumeKeys has not removed. next is the key after them.
	reserved   []int64
	next, step int64
}

// sequenceMode says how a [KeyAllocator] uses the table's sequence.
type sequenceMode uint8

const (
	// sequenceNone is for a table without a sequence, and for a dry run that could not roll back a change of it.
	sequenceNone sequenceMode = iota
	// sequenceLocked locks a sequence that this role owns, and advances it transactionally.
	sequenceLocked
	// sequenceSetval advances the table's own identity just before the commit. The primary key prevents a clash with a concurrent insert.
	sequenceSetval
	// sequenceNextval takes each key from a sequence that others may be using.
	sequenceNextval
)

// sharedSequenceSQL is true if the sequence seqrelid numbers any column but $3 of the table $2 and of its children.
const sharedSequenceSQL = `exists (with recursive family as (
		select $2::bigint::oid as oid union select inhrelid from pg_inherits join family on inhparent = family.oid
	), numbered(relid, number) as (
		select adrelid, adnum from pg_depend join pg_attrdef d on d.oid = objid
			where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass and refobjid = seqrelid
		union all select refobjid, refobjsubid from pg_depend where classid = 'pg_class'::regclass and objid = seqrelid and deptype = 'i'
	) select from numbered join pg_attribute on (attrelid, attnum) = (relid, number)
		where attname <> $3 or relid not in (select oid from family))`

// maxSkippedByNextval is the longest lag that advanceSequence closes by nextval, which unlike setval
// cannot move a sequence back under concurrent use.
const maxSkippedByNextval = 100_000

// newKeyAllocator selects the mode that the role's privileges and the sequence's other users allow.
func (l *Layout) newKeyAllocator(ctx context.Context, tx *pg.Tx, target *metadata.Target) (*KeyAllocator, error) {
	a := &KeyAllocator{sequence: l.Surrogate.Sequence, mode: sequenceNone, step: 1}
	if configured := l.Config.Layout.Sequence; configured != "" {
		name, err := tx.ResolveName(ctx, configured)
		if err != nil {
			return nil, err
		}
		a.sequence = name.SQL()
	}
	// A positive unknown member is skipped too.
	unknownKey, _ := l.Surrogate.Type.Int(l.unknownKey)
	err := tx.QueryRow(ctx, fmt.Sprintf("select greatest(max(%s), $1::bigint, 0)::bigint + 1 from %s", l.Surrogate.SQL(), l.Table.SQL()),
		unknownKey).Scan(&a.next)
	if err != nil {
		return nil, err
	}
	if a.sequence == "" {
		// Undo removes rows, and their keys must never name another member.
		undone, err := target.HighestUndoneKey(ctx, tx)
		a.next = max(a.next, undone+1)
		return a, err
	}
	var isOwned, isUsable, isSettable, isReadable, isShared bool
	err = tx.QueryRow(ctx, `select seqincrement, pg_has_role(relowner, 'USAGE'), has_sequence_privilege(seqrelid, 'USAGE, UPDATE'),
			has_sequence_privilege(seqrelid, 'UPDATE'), has_sequence_privilege(seqrelid, 'SELECT'), `+sharedSequenceSQL+`
		from pg_sequence join pg_class c on c.oid = seqrelid where seqrelid = to_regclass($1) and seqincrement > 0`,
		a.sequence, l.Table.OID, l.Surrogate.Name).Scan(&a.step, &isOwned, &isUsable, &isSettable, &isReadable, &isShared)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, l.schemaMismatchError("there is no rising sequence %s; check layout.sequence", a.sequence)
	case err != nil:
		return nil, err
	case isOwned && !l.Table.Distributed && (!isShared || l.Env.IsDryRun):
		return a, a.lockSequence(ctx, tx)
	case !isUsable:
		return nil, fault.Usage(fmt.Errorf("permission denied: this role lacks the privilege to use the sequence %[1]s; "+
			"nothing was written. Run: GRANT USAGE, UPDATE ON SEQUENCE %[1]s TO <role>", a.sequence))
	case l.Env.IsDryRun:
		return a, nil
	case !isShared && isSettable && isReadable && l.Surrogate.Default == "identity" && a.sequence == l.Surrogate.Sequence &&
		l.Table.IsUnique(l.Surrogate):
		a.mode = sequenceSetval
		return a, a.readSequence(ctx, tx)
	}
	a.mode = sequenceNextval
	return a, a.advanceSequence(ctx, tx, isSettable)
}

// lockSequence blocks other users of the sequence until the commit.
func (a *KeyAllocator) lockSequence(ctx context.Context, tx *pg.Tx) error {
	a.mode = sequenceLocked
	if err := tx.Exec(ctx, fmt.Sprintf("alter sequence %s increment by %d", a.sequence, a.step)); err != nil {
		return err
	}
	return a.readSequence(ctx, tx)
}

// readSequence raises a.next to the sequence's next value.
func (a *KeyAllocator) readSequence(ctx context.Context, tx *pg.Tx) error {
	return tx.QueryRow(ctx, "select greatest($1::bigint, last_value + is_called::int * $2::bigint) from "+a.sequence,
		a.next, a.step).Scan(&a.next)
}

// advanceSequence moves a sequence that lags the table to a.next.
func (a *KeyAllocator) advanceSequence(ctx context.Context, tx *pg.Tx, isSettable bool) error {
	var allocated int64
	if err := tx.QueryRow(ctx, "select nextval($1::text::regclass)", a.sequence).Scan(&allocated); err != nil {
		return err
	}
	switch {
	case allocated >= a.next:
		a.reserved = append(a.reserved, allocated)
		return nil
	case isSettable && (a.next-allocated)/a.step > maxSkippedByNextval:
		return a.setNext(ctx, tx, a.next)
	default:
		return tx.Exec(ctx, "select count(nextval($1::text::regclass)) from generate_series(1, $2::bigint)",
			a.sequence, (a.next-allocated-1)/a.step)
	}
}

// peekKeys returns the next count keys. It returns the same again until consumeKeys, so that a failed write leaves no gap.
func (a *KeyAllocator) peekKeys(ctx context.Context, tx *pg.Tx, count int) ([]int64, error) {
	if a.mode == sequenceNextval && len(a.reserved) < count {
		rows, _ := tx.Query(ctx, "select nextval($1::text::regclass) from generate_series(1, $2::int)", a.sequence, count-len(a.reserved))
		var err error
		if a.reserved, err = pgx.AppendRows(a.reserved, rows, pgx.RowTo[int64]); err != nil {
			return nil, err
		}
	}
	for ; len(a.reserved) < count; a.next += a.step {
		a.reserved = append(a.reserved, a.next)
	}
	return a.reserved[:count], nil
}

func (a *KeyAllocator) consumeKeys(count int) { a.reserved = a.reserved[count:] }

// syncSequence sets the sequence to follow the consumed keys, unless a trigger or another column has advanced it further.
func (a *KeyAllocator) syncSequence(ctx context.Context, tx *pg.Tx) error {
	next := a.next - int64(len(a.reserved))*a.step
	advance := fmt.Sprintf("select setval(%s, %d, false) from %s where last_value + is_called::int * %d < %[2]d",
		pg.Literal(a.sequence), next, a.sequence, a.step)
	switch a.mode {
	case sequenceLocked:
		// ALTER SEQUENCE gives the sequence a new file, which makes the setval transactional. It also takes the lock
		// again, in case a rollback to a savepoint released it.
		return tx.Exec(ctx, fmt.Sprintf("alter sequence %s increment by %d; %s", a.sequence, a.step, advance))
	case sequenceSetval:
		return tx.Exec(ctx, advance)
	default:
		return nil
	}
}

func (a *KeyAllocator) setNext(ctx context.Context, tx *pg.Tx, next int64) error {
	return tx.Exec(ctx, "select setval($1::text::regclass, $2::bigint, false)", a.sequence, next)
}
