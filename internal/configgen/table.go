package configgen

import (
	"context"
	"errors"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

func (r Request) sampleTable(ctx context.Context) (*sample, error) {
	if _, _, err := identifier.SplitTable(r.Source); err != nil {
		return nil, fmt.Errorf("there is no such file, and %w", err)
	}
	var table *pg.Table
	err := r.inTx(ctx, func(tx *pg.Tx) error {
		name, err := tx.ResolveName(ctx, r.Source)
		if err == nil {
			table, err = tx.Describe(ctx, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if table == nil {
		return nil, fault.Usage(fmt.Errorf("%q is neither a file nor a table or view; check the name and the database", r.Source))
	}
	return r.sampleRows(ctx, table, "")
}

// sampleRows samples a table's first rows, after an ORDER BY clause if one is given.
func (r Request) sampleRows(ctx context.Context, table *pg.Table, order string) (*sample, error) {
	s := &sample{table: table, tableName: r.Source, title: table.Table, zone: value.NewZone(r.getConfig().Zone())}
	conn, err := r.Dial(ctx)
	if err != nil {
		return nil, err
	}
	query := fmt.Sprintf("select * from %s %s limit %d", table.SQL(), order, maxRetainedRows+1)
	in, err := source.OpenQuery(ctx, conn, 0, source.Options{Source: config.Source{Query: query}, Zone: s.zone})
	if err != nil {
		return nil, err
	}
	return s, errors.Join(s.readInput(ctx, in), in.Close())
}

func (r Request) inTx(ctx context.Context, fn func(*pg.Tx) error) error {
	conn, err := r.Dial(ctx)
	if err != nil {
		return err
	}
	return errors.Join(pg.InTx(ctx, conn, "UTC", fn), conn.Close(ctx))
}

// refineExistingDimension samples a large table again in key order, names the entry, and looks for its sequence.
func (r Request) refineExistingDimension(ctx context.Context, d *existingDimension) (*existingDimension, error) {
	if d.isTruncated {
		// The first rows of a large table rarely include all versions of a member, which the layout is inferred from.
		sorted, err := r.sampleRows(ctx, d.table, d.buildOrderBySQL())
		if err != nil {
			return nil, err
		}
		if detected := detectExistingDimension(sorted); detected != nil {
			d = detected
		}
	}
	d.name = r.chooseEntryName(d.sample, existingEntry)
	if !d.needsSequence() {
		return d, nil
	}
	return d, r.inTx(ctx, func(tx *pg.Tx) error {
		return tx.QueryRow(ctx, freeSequenceSQL, d.table.Schema, d.name).Scan(&d.sequence)
	})
}

// freeSequenceSQL finds, in the table's schema, the one sequence that no column owns and that bears the dimension's name.
const freeSequenceSQL = `select case when count(*) = 1 then min(format('%I.%I', nspname, relname)) else '' end
	from pg_class c join pg_namespace n on n.oid = relnamespace
	where relkind = 'S' and nspname = $1::text and strpos(lower(relname), $2::text) > 0
	  and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype in ('a', 'i'))`
