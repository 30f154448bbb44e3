package metadata

import (
	"context"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
)

// WriteRejects stores rejects, with their raw bytes, under run.
func WriteRejects(ctx context.Context, tx *pg.Tx, run int64, rejects []fault.BadRow) error {
	columns := []string{"run", "file", "line", "column_name", "value", "cause", "raw"}
	var rows pg.CopyBuffer
	for _, r := range rejects {
		rows.StartRow(len(columns))
		rows.AddBigint(run)
		rows.AddText(escapeText(tx, r.File))
		rows.AddBigint(r.Line)
		if r.Column == "" {
			rows.AddWire(nil)
			rows.AddWire(nil)
		} else {
			rows.AddText(escapeText(tx, r.Column))
			rows.AddText(escapeText(tx, r.Value))
		}
		rows.AddText(escapeText(tx, r.Cause))
		rows.AddText(string(r.Raw))
	}
	return rows.CopyTo(ctx, tx, "starload.rejected_rows", columns...)
}
