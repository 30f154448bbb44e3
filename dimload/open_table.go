package dimload

import (
	"context"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
)

// openTable is a dimension's table within one transaction.
type openTable struct {
	layout *dimension.Layout
	// lacksKeyIndex is true for a table that this transaction has created. Building the index once is faster
	// than maintaining it, so that waits until a member must be fetched or the delivery ends.
	lacksKeyIndex bool
}

// ensureKeyIndex creates the index on the business key if the table lacks it.
func (t *openTable) ensureKeyIndex(ctx context.Context, tx *pg.Tx) error {
	if !t.lacksKeyIndex {
		return nil
	}
	indexed, err := t.layout.CreateKeyIndex(ctx, tx)
	if err != nil {
		return err
	}
	*t = openTable{layout: indexed}
	return nil
}
