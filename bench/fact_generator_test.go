package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"
)

// order is the distribution of members over the facts.
type order string

const (
	uniform order = "uniform"
	// skewed gives half of the facts to a hundredth of the members.
	skewed order = "skewed"
	sorted order = "sorted"
)

// dates is the distribution of the facts' event times.
type dates string

const (
	// late facts fall anywhere in the year.
	late dates = "late"
	// nightly facts fall on its last day.
	nightly dates = "nightly"
)

// sales is a generated delivery of facts.
type sales struct {
	// first is the number of the first row. Deliveries with disjoint number ranges share no rows.
	first, rows int
	dimensions  []dimension
	order       order
	dates       dates
	fillers     int
	// Each increment of revision changes the quantity of one row in a hundred.
	revision int
}

// newSales returns the default workload: facts in random order, with three lookups.
func newSales(rows int, customer dimension) sales {
	product, store := customer, customer
	product.name, product.members = "product", max(1, customer.members/10)
	store.name, store.members = "store", max(1, customer.members/1000)
	return sales{rows: rows, dimensions: []dimension{customer, product, store}, order: uniform, dates: late}
}

// memberAt returns the member that row references in dimension n.
func (s sales) memberAt(row, n int) int {
	members, r := s.dimensions[n].members, hashRandom(drawMember, row, n)
	switch s.order {
	case sorted:
		return (row - s.first) * members / s.rows
	case skewed:
		const scatter = 2654435761 // a prime, so that frequent members are not adjacent
		rank := int(float64(members) * math.Pow(float64(r%1e9)/1e9, math.Log2(100)))
		return rank * scatter % members
	default:
		return r % members
	}
}

func (s sales) soldAt(row int) int {
	if s.dates == nightly {
		return yearEnd - day + hashRandom(drawTime, row)%day
	}
	return yearStart + hashRandom(drawTime, row)%year
}

func (s sales) quantityAt(row int) int { return 1 + row%9 + (s.revision+99-row%100)/100 }

func (sales) centsAt(row int) int { return hashRandom(drawAmount, row) % 100_000 }

// measureColumns are the columns that go from the source to the table as they are.
func (s sales) measureColumns() columns {
	return append(columns{{"order_id", "bigint"}, {"sold_at", "timestamptz"}, {"quantity", "integer"}, {"amount", "numeric(12,2)"}},
		fillerColumns(s.fillers)...)
}

func (s sales) sourceColumns() columns {
	cs := s.measureColumns()
	for _, d := range s.dimensions {
		cs = append(cs, d.keyColumns()...)
	}
	return cs
}

func (s sales) surrogateColumns() columns {
	var cs columns
	for _, d := range s.dimensions {
		cs = append(cs, column{d.name + "_sk", "bigint"})
	}
	return cs
}

// resolvedColumns are the table's columns but for insert_run.
func (s sales) resolvedColumns() columns {
	return slices.Concat(s.measureColumns(), s.surrogateColumns())
}

func (s sales) appendRow(dst []byte, row int) []byte {
	dst = appendTime(fmt.Appendf(dst, "%d,", row), s.soldAt(row))
	dst = fmt.Appendf(dst, ",%d,%d.%02d", s.quantityAt(row), s.centsAt(row)/100, s.centsAt(row)%100)
	for n := range s.fillers {
		dst = appendFiller(append(dst, ','), row, n)
	}
	for n, d := range s.dimensions {
		dst = d.appendKey(append(dst, ','), s.memberAt(row, n))
	}
	return dst
}

func (s sales) csvLines() iter.Seq[[]byte] {
	return csvLines(s.sourceColumns(), s.rows, func(dst []byte, i int) []byte { return s.appendRow(dst, s.first+i) })
}

// writeResolved writes the table's rows in binary COPY format. Their surrogate keys come from the generator, so they
// also verify the other candidates' lookups.
func (s sales) writeResolved(out *bufio.Writer) error {
	const postgresEpoch = 946684800
	_, _ = out.WriteString("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00") // Flush reports it
	fields := uint16(len(s.resolvedColumns()) + 1)
	var filler []byte
	for row := s.first; row < s.first+s.rows; row++ {
		tuple := binary.BigEndian.AppendUint16(out.AvailableBuffer(), fields)
		tuple = appendInt8(tuple, int64(row))
		tuple = appendInt8(tuple, toMicros(s.soldAt(row)-postgresEpoch))
		tuple = binary.BigEndian.AppendUint32(appendLength(tuple, 4), uint32(s.quantityAt(row)))
		tuple = appendAmount(tuple, s.centsAt(row))
		for n := range s.fillers {
			filler = appendFiller(filler[:0], row, n)
			tuple = append(appendLength(tuple, len(filler)), filler...)
		}
		for n, d := range s.dimensions {
			tuple = appendInt8(tuple, d.surrogateAt(s.memberAt(row, n), s.soldAt(row)))
		}
		_, _ = out.Write(appendInt8(tuple, 1))
	}
	_, err := out.WriteString("\xff\xff")
	return err
}

func appendLength(dst []byte, n int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

func appendInt8(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(appendLength(dst, 8), uint64(n))
}

// appendAmount appends a numeric below 10,000: digit count, weight, sign and scale, then two base-10,000 digits.
func appendAmount(dst []byte, cents int) []byte {
	dst = appendLength(dst, 12)
	for _, word := range [...]int{2, 0, 0, 2, cents / 100, cents % 100 * 100} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(word))
	}
	return dst
}
