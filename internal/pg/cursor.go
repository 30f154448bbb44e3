package pg

import (
	"context"
	"fmt"
)

// Cursor reads a large result a page at a time, leaving the connection free in between.
type Cursor struct {
	tx   *Tx
	name string
}

// DeclareCursor opens a cursor, which ends with the transaction at the latest.
func (tx *Tx) DeclareCursor(ctx context.Context, query string) (*Cursor, error) {
	c := &Cursor{tx, TempName("cursor")}
	// Plan for reading the whole result, and raise work_mem for its sorts.
	return c, tx.Exec(ctx, `select set_config('cursor_tuple_fraction', '1', true),
		(select set_config('work_mem', '64MB', true) where pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('64MB'));
		declare `+c.name+` no scroll cursor for `+query)
}

// Fetch calls visit for up to n rows, and reports whether more may follow.
func (c *Cursor) Fetch(ctx context.Context, n int, visit func(row [][]byte) error) (bool, error) {
	fetched := 0
	err := c.tx.ForEachRawRow(ctx, Statement{SQL: fmt.Sprintf("fetch %d from %s", n, c.name)}, func(row [][]byte) error {
		fetched++
		return visit(row)
	})
	return fetched == n, err
}

// Close closes the cursor, so that its tables can be altered.
func (c *Cursor) Close(ctx context.Context) error { return c.tx.Exec(ctx, "close "+c.name) }
