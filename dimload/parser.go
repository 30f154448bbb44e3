package dimload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/keycache"
)

// parser turns source rows into observations. It is safe for concurrent use.
type parser struct {
	layout *dimension.Layout
	// columns are those to bind. The first valueCount are the layout's values that come from the source; the control columns follow.
	columns    []source.Column
	valueCount int
	// These are indexes of columns, or noColumn.
	effectiveIndex, sequenceIndex, deletedIndex, asOfIndex int
	encodeNumeric                                          value.Encoder
}

const noColumn = -1

// parsedBatch is the parser's output for one batch. It is reused.
type parsedBatch struct {
	keys keycache.Keys
	rows []parsedRow
	// invalidRows is indexed like rows, where they have the kind [history.Unobserved].
	invalidRows map[int]invalidValue

	digester  dimension.Digester
	hashInput []byte
}

type parsedRow struct {
	// At is [history.MinTime] unless the row has an effective time.
	history.ObservationRecord
	digest dimension.Digest
	// hash covers everything that the row says of its member.
	hash uint64
}

// invalidValue says why a row is bad. column is an index of [parser.columns]. cause is "" for a valid row.
type invalidValue struct {
	column int
	cause  string
}

func newParser(layout *dimension.Layout) *parser {
	configured := layout.Config
	p := &parser{layout: layout, encodeNumeric: value.NewEncoder(value.NumericType, value.Style{Exact: true})}
	for _, v := range layout.Values {
		if v.Follows == "" {
			isKey := v.Role == history.KeyPart
			// A file of nothing but deletes need not have any value column.
			isSparse := !isKey && configured.DeletedWhen.Column != ""
			p.columns = append(p.columns, source.Column{Name: v.ConfigName, Type: v.Column.Type, Required: isKey, Sparse: isSparse})
		}
	}
	p.valueCount = len(p.columns)
	flagType := value.TextType
	if len(configured.DeletedWhen.Values) == 0 {
		flagType = value.BoolType
	}
	p.effectiveIndex = p.addControlColumn(source.Column{Name: configured.Effective, Type: value.TimestamptzType})
	p.sequenceIndex = p.addControlColumn(source.Column{Name: configured.Sequence, Type: value.TextType})
	p.deletedIndex = p.addControlColumn(source.Column{Name: configured.DeletedWhen.Column, Type: flagType})
	p.asOfIndex = p.addControlColumn(source.Column{Name: configured.Source.AsOf, Type: value.TimestamptzType, Required: true})
	return p
}

// addControlColumn returns the index of c, or noColumn if c has no name.
func (p *parser) addControlColumn(c source.Column) int {
	if c.Name == "" {
		return noColumn
	}
	p.columns = append(p.columns, c)
	return len(p.columns) - 1
}

// parseBatch overwrites out with the keys and rows of b.
func (p *parser) parseBatch(b *source.Batch, out *parsedBatch) {
	out.keys.Reset()
	out.rows = slices.Grow(out.rows[:0], b.Len())[:b.Len()]
	out.invalidRows = nil
	var sequences pg.Arena
	keyCount := p.layout.Keys.Len()
	comparesBytes := p.layout.ComparesBytes()
	for i := range out.rows {
		for part := range keyCount {
			out.keys.Data = p.layout.Keys.AppendPart(out.keys.Data, part, b.Value(i, part))
		}
		out.keys.End()
		row := &out.rows[i]
		row.ObservationRecord = history.ObservationRecord{At: history.MinTime, Kind: p.classifyRow(b, i)}
		if invalid := p.parseRecord(b, i, &row.ObservationRecord, &sequences); invalid.cause != "" {
			row.Kind = history.Unobserved
			if out.invalidRows == nil {
				out.invalidRows = map[int]invalidValue{}
			}
			out.invalidRows[i] = invalid
		}
		if comparesBytes {
			row.digest = dimension.DigestFields(b.Fields(i, keyCount, keyCount+p.layout.ComparedCount))
		} else {
			row.digest = out.digester.Digest(p.layout, func(column int) []byte { return b.Value(i, column) })
		}
		out.hashInput = p.appendHashInput(append(out.hashInput[:0], out.keys.At(i)...), b, i, row)
		row.hash = xxhash.Sum64(out.hashInput)
	}
}

// appendHashInput appends the digest, kind, time and type 0 values of row i.
func (p *parser) appendHashInput(dst []byte, b *source.Batch, i int, row *parsedRow) []byte {
	dst = append(append(dst, row.digest[:]...), byte(row.Kind))
	dst = binary.BigEndian.AppendUint64(dst, uint64(row.At))
	firstType0 := p.layout.Keys.Len() + p.layout.ComparedCount
	for column := firstType0; column < p.valueCount && p.layout.Values[column].Role == history.Type0; column++ {
		if wire := b.Value(i, column); wire != nil {
			dst = p.columns[column].Type.AppendCanonical(dst, wire)
		}
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(dst)))
	}
	return dst
}

// classifyRow returns whether row i shows its member, or is a delete with or without values.
func (p *parser) classifyRow(b *source.Batch, i int) history.Kind {
	if p.deletedIndex == noColumn || !p.isDeleteFlag(b.Value(i, p.deletedIndex)) {
		return history.Present
	}
	for column := p.layout.Keys.Len(); column < p.valueCount; column++ {
		isAttribute := p.layout.Values[column].Role&history.Attributes != 0
		if isAttribute && b.Value(i, column) != nil && !isControlColumn(p.layout.Config, p.columns[column].Name) {
			return history.DeleteWithValues
		}
	}
	return history.DeleteKeyOnly
}

// isDeleteFlag reports whether wire, a value of the column deleted_when, marks a delete.
func (p *parser) isDeleteFlag(wire []byte) bool {
	values := p.layout.Config.DeletedWhen.Values
	if len(values) == 0 {
		return wire != nil && wire[0] == 1
	}
	return wire != nil && slices.ContainsFunc(values, func(v string) bool { return v == string(wire) })
}

// parseRecord validates row i, and reads its effective time and sequence into out, whose Kind is set.
func (p *parser) parseRecord(b *source.Batch, i int, out *history.ObservationRecord, sequences *pg.Arena) invalidValue {
	for column := p.layout.Keys.Len(); column < p.layout.Keys.Len()+p.layout.ComparedCount; column++ {
		if p.layout.Values[column].Column.NotNull && out.Kind == history.Present && b.Value(i, column) == nil {
			return invalidValue{column, "it is empty, and the column is NOT NULL"}
		}
	}
	if p.effectiveIndex != noColumn && b.Value(i, p.effectiveIndex) != nil {
		var ok bool
		out.At, ok = value.TimestamptzType.Instant(b.Value(i, p.effectiveIndex), nil)
		looksOpen := out.At >= p.layout.OpenEnd() || out.Kind != history.Present && out.At >= dimension.OpenEndThreshold
		if !ok || out.At == history.MinTime || looksOpen {
			return invalidValue{p.effectiveIndex, "that stands for an end of time (see layout.open_end), not for when the row became true"}
		}
	}
	if p.sequenceIndex != noColumn && len(b.Value(i, p.sequenceIndex)) > 0 {
		sequence, err := p.parseSequence(b.Value(i, p.sequenceIndex))
		if err != nil {
			return invalidValue{p.sequenceIndex, "a sequence is a number, or an LSN such as 16/B374D848 or 0x2A000001F0"}
		}
		out.Sequence = sequences.Clone(sequence)
	}
	return invalidValue{}
}

// parseSequence returns bytes that sort as the number or LSN in text does.
func (p *parser) parseSequence(text []byte) ([]byte, error) {
	if highText, lowText, isLSN := bytes.Cut(text, []byte("/")); isLSN {
		high, highErr := strconv.ParseUint(string(highText), 16, 32)
		low, lowErr := strconv.ParseUint(string(lowText), 16, 32)
		if err := errors.Join(highErr, lowErr); err != nil {
			return nil, err
		}
		text = strconv.AppendUint(nil, high<<32|low, 10)
	} else if digits, isHex := bytes.CutPrefix(text, []byte("0x")); isHex {
		n, ok := new(big.Int).SetString(string(digits), 16)
		if !ok {
			return nil, fmt.Errorf("%q is not hexadecimal", digits)
		}
		text = n.Append(nil, 10)
	}
	wire, err := p.encodeNumeric(nil, text)
	if err != nil {
		return nil, err
	}
	return value.AppendNumericKey(nil, wire), nil
}
