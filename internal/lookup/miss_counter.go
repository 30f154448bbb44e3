package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
)

const (
	// maxSampleKeys is how many business keys a [MissCounter] keeps.
	maxSampleKeys = 5
	// maxSampleAttempts is how many misses of one call it formats to find them.
	maxSampleAttempts = 50
)

// MissCounter counts one lookup's misses.
type MissCounter struct {
	Count int64
	// SampleKeys are the first distinct business keys, as text.
	SampleKeys []string
}

// AddMisses counts misses, which are rows of batches that were looked up in layout.
func (c *MissCounter) AddMisses(ctx context.Context, layout *dimension.Layout, batches []*Batch, misses []RowRef) error {
	c.Count += int64(len(misses))
	for _, ref := range misses[:min(len(misses), maxSampleAttempts)] {
		if len(c.SampleKeys) == maxSampleKeys {
			break
		}
		key, err := layout.FormatKey(ctx, batches[ref.Batch].GetKeyValues(int(ref.Row)))
		if err != nil {
			return err
		}
		if !slices.Contains(c.SampleKeys, key) {
			c.SampleKeys = append(c.SampleKeys, key)
		}
	}
	return nil
}

// FindHint returns a sentence, with a leading space, about a member that a sample key would match
// but for case, spaces or leading zeros. It returns "" if there is none.
func (c *MissCounter) FindHint(ctx context.Context, tx *pg.Tx, layout *dimension.Layout) (string, error) {
	parts := make([]string, layout.Keys.Len())
	for i := range parts {
		parts[i] = layout.Keys.Column(i).Of("d") + "::text"
	}
	const normalizeSQL = `regexp_replace(lower(%s), '(^|, )[ 0]+| +(?=$|,)', '\1', 'g')`
	query := fmt.Sprintf(`select missed, member from unnest($1::text[]) missed join (select concat_ws(', ', %s) as member from %s d) d
		on %s = %s and missed <> member and member <> all($1::text[]) limit 1`,
		strings.Join(parts, ", "), layout.Table.SQL(), fmt.Sprintf(normalizeSQL, "missed"), fmt.Sprintf(normalizeSQL, "member"))
	var key, member string
	err := tx.QueryRow(ctx, query, c.SampleKeys).Scan(&key, &member)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err != nil:
		return "", err
	case strings.EqualFold(key, member):
		return fmt.Sprintf(" %q would match %q but for case: set ignore_case on the dimension.", key, member), nil
	default:
		return fmt.Sprintf(" %q would match %q but for leading zeros or spaces: export the key as text.", key, member), nil
	}
}
