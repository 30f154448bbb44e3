package source

import (
	"cmp"
	"fmt"

	"github.com/starload/starload/fault"
)

// The limits of docs/sources.md. They bound the memory that a wrong or damaged file can take.
const (
	maxFieldBytes = 16 << 20
	maxRowBytes   = 32 << 20
	maxColumns    = 16384
	maxNesting    = 500
	// A Parquet page is decoded whole.
	maxPageBytes  = 256 << 20
	maxPageValues = 32 << 20
	// headSize and maxTitleRows bound the search for a header.
	headSize     = 1 << 20
	maxTitleRows = 100
	// maxBadBytes is what one block may take if all its rows are bad.
	maxBadBytes = 8 << 20
)

var (
	errLongField = fmt.Errorf("a field is larger than the limit of %d MiB; shorten it or leave it out of the source", maxFieldBytes>>20)
	errLongRow   = fmt.Errorf("the row is larger than the limit of %d MiB; "+
		"look for a quote that never closes (see source.quote), or a wrong source.format", maxRowBytes>>20)
	errManyColumns = fmt.Errorf("there are more columns than the limit of %d; export only those that are needed", maxColumns)
)

// getParquetLimit returns the memory that a Parquet file's footer and pages may take: three quarters of the budget.
func (o *Options) getParquetLimit() int64 {
	const defaultMemory, minLimit = 1_000_000_000, 32 << 20
	return max(cmp.Or(o.Memory, defaultMemory)/4*3, minLimit)
}

// newRefusal returns an error that refuses the whole delivery of the source name.
func newRefusal(name string, cause error) error {
	return fault.Refused(fmt.Errorf("%s: %w", name, cause))
}

// newLineRefusal is newRefusal with a line number.
func newLineRefusal(name string, line int64, cause error) error {
	return newRefusal(fmt.Sprintf("%s line %d", name, line), cause)
}

// checkSize returns an error if r exceeds maxRowBytes or a field exceeds maxFieldBytes.
func (r *row) checkSize() error {
	if r.size > maxRowBytes {
		return errLongRow
	}
	for _, field := range r.fields {
		if len(field) > maxFieldBytes {
			return errLongField
		}
	}
	return nil
}
