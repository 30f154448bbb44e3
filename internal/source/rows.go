package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// OpenRows opens a delivery whose rows the caller generates.
func OpenRows(rows run.Rows, o Options) (*Input, error) {
	in := newInput(cmp.Or(rows.Name, "rows"), o)
	if len(rows.Columns) == 0 || rows.All == nil {
		return nil, fault.Usage(errors.New("run.Rows needs both Columns and All"))
	}
	for _, name := range rows.Columns {
		in.columns = append(in.columns, sourceColumn{name: name, fieldFormat: canonicalText})
	}
	pull, stop := iter.Pull2(rows.All)
	in.closers = append(in.closers, closerFunc(func() error { stop(); return nil }))
	r := &recordReader{in: in}
	r.appendRow = func(ctx context.Context, dst []byte) ([]byte, error) {
		values, err, more := pull()
		switch {
		case !more:
			return nil, errEndOfRows
		case err != nil:
			return nil, fmt.Errorf("%s: %w", in.name, err)
		case len(values) != len(in.columns):
			return nil, newLineRefusal(in.name, r.readRowCount+1, fmt.Errorf("the row has %d values for %d columns", len(values), len(in.columns)))
		}
		return appendValues(dst, values, in.boundIndexes), ctx.Err()
	}
	in.reader = r
	return in, nil
}

func appendValues(dst []byte, values []*string, used []int) []byte {
	for _, sourceIndex := range used {
		if v := values[sourceIndex]; v == nil {
			dst = pg.AppendField(dst, nil)
		} else {
			dst = pg.EndField(append(pg.StartField(dst), *v...), len(dst))
		}
	}
	return dst
}
