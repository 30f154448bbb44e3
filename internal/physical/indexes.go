package physical

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
)

// ListMissingIndexes returns the columns of each of indexes that no B-tree index of table starts with.
func ListMissingIndexes(table *pg.Table, indexes []config.Index) (missing [][]string, err error) {
	for _, index := range indexes {
		columns := make([]string, len(index))
		for i, name := range index {
			column := table.Column(name)
			if column == nil {
				return nil, table.MissingColumnError("indexes", name)
			}
			columns[i] = column.Name
		}
		exists := slices.ContainsFunc(table.Indexes, func(existing pg.Index) bool {
			leading := existing.Columns[:min(len(existing.Columns), len(columns))]
			return existing.Method == "btree" && !existing.Partial && slices.Equal(leading, columns)
		})
		if !exists && !slices.ContainsFunc(missing, func(other []string) bool { return slices.Equal(other, columns) }) {
			missing = append(missing, columns)
		}
	}
	return missing, nil
}

// CreateIndexes creates an index on table for each list of columns. Until the commit, the table can be read but not written by others.
func CreateIndexes(ctx context.Context, tx *pg.Tx, table *pg.Table, indexes [][]string) error {
	for _, columns := range indexes {
		if err := tx.Exec(ctx, fmt.Sprintf("create index on %s (%s)", table.SQL(), strings.Join(pg.QuoteAll(columns), ", "))); err != nil {
			return fmt.Errorf("create the index on %s (%s): %w", table.Name, strings.Join(columns, ", "), err)
		}
	}
	return nil
}
