package factload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// saveBeforeImages stores the table's rows f that the clause in selection.SQL selects, each column as text, and counts them.
func (t *factTable) saveBeforeImages(ctx context.Context, tx *pg.Tx, run int64, selection pg.Statement) (int64, error) {
	var literals, texts []string
	for _, c := range t.Table.Columns {
		if !c.Generated {
			literals = append(literals, pg.Literal(c.Name))
			texts = append(texts, c.Of("f")+"::text")
		}
	}
	selection.SQL = fmt.Sprintf("select jsonb_object(array[%s], array[%s]) from %s f %s",
		strings.Join(literals, ", "), strings.Join(texts, ", "), t.Table.SQL(), selection.SQL)
	return metadata.SaveBeforeImages(ctx, tx, run, selection)
}

// beforeImages is a temporary table of fact rows as they were before some runs overwrote them.
// Beside columns, it has starload_run, the run that overwrote the row.
type beforeImages struct {
	name    string
	columns []*pg.Column
}

// readBeforeImages copies the rows that runs overwrote into a temporary table. It returns nil if there are none.
func (t *factTable) readBeforeImages(ctx context.Context, tx *pg.Tx, runs []int64) (*beforeImages, error) {
	query, savedNames, err := metadata.ReplacedRowsSQL(ctx, tx, runs)
	if err != nil || len(savedNames) == 0 {
		return nil, err
	}
	images := &beforeImages{name: pg.TempName("images")}
	var values []string
	for _, c := range t.Table.Columns {
		if slices.Contains(savedNames, c.Name) && !c.Generated {
			images.columns = append(images.columns, c)
			values = append(values, fmt.Sprintf("(cells ->> %s)::%s as %s", pg.Literal(c.Name), c.Type.Name, c.SQL()))
		}
	}
	createSQL := fmt.Sprintf("create temporary table %s on commit drop as select run as starload_run, %s from (%s) replaced",
		images.name, strings.Join(values, ", "), query)
	return images, tx.Exec(ctx, createSQL)
}

// canMatchByKey reports whether the images have the fact's key.
func (images *beforeImages) canMatchByKey(t *factTable) bool {
	return t.key != nil && !slices.ContainsFunc(t.listKeyColumns(), func(c *pg.Column) bool { return !slices.Contains(images.columns, c) })
}

// insertRows adds the images that meet condition, in which they have the alias s.
func (images *beforeImages) insertRows(ctx context.Context, tx *pg.Tx, t *factTable, condition string) error {
	if err := t.requireWriteCommand("INSERT"); err != nil {
		return err
	}
	columns := strings.Join(pg.QuoteAll(listNames(images.columns)), ", ")
	insert := fmt.Sprintf("insert into %s (%s) overriding system value select %[2]s from %s s where %s",
		t.Table.SQL(), columns, images.name, condition)
	return tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, SQL: insert}, nil)
}

// upsertRows writes the images over the stored rows with their keys, so that references to those stay, and adds the others.
func (images *beforeImages) upsertRows(ctx context.Context, tx *pg.Tx, t *factTable) (err error) {
	if t.canUpdateInPlace() {
		err = images.updateRows(ctx, tx, t)
	} else {
		_, err = t.deleteRows(ctx, tx, t.hasKeyInSQL(images.name))
	}
	if err != nil {
		return err
	}
	return images.insertRows(ctx, tx, t, "not "+t.isKeyStoredSQL("true"))
}

// updateRows sets each stored row to the image with its key.
func (images *beforeImages) updateRows(ctx context.Context, tx *pg.Tx, t *factTable) error {
	if err := t.requireWriteCommand("UPDATE"); err != nil {
		return err
	}
	assignments := t.assignmentsSQL(images.columns)
	if assignments == "" {
		return nil
	}
	update := fmt.Sprintf("update %s f set %s from (select * from %s offset 0) s where %s",
		t.Table.SQL(), assignments, images.name, t.sameKeySQL())
	return tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, SQL: update}, nil)
}
