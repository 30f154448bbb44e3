package source

import (
	"bytes"
	"context"
	"slices"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// A parser turns blocks into rows, on one goroutine.
type parser struct {
	in         *Input
	splitter   splitter
	row        *row
	converters []converter
	// fastPaths has an entry for each converter.
	fastPaths []fastPath
	// unlistedIndexes are the CSV columns to hash, and unlistedSum is their hash over the last block.
	unlistedIndexes []int
	unlistedSum     uint64
}

// fastPath encodes a column's non-empty fields without the branches of converter.appendField.
type fastPath struct {
	// sourceIndex is the source column, or -1 if there is no fast path.
	sourceIndex int
	// encode is nil for fields that are their own wire.
	encode value.Encoder
}

// A blockChecker is a reader whose blocks must pass a check before they are split.
type blockChecker interface{ checkBlock(b *block) error }

func (in *Input) newParser() *parser {
	p := &parser{in: in, splitter: in.reader.newSplitter(), row: in.newRow()}
	for i := range in.bindings {
		p.converters = append(p.converters, in.newConverter(&in.bindings[i]))
	}
	if _, isCSV := in.reader.(*csvReader); isCSV && in.options.HashesUnlisted {
		for sourceIndex := range in.columns {
			if !in.isBound(sourceIndex) {
				p.unlistedIndexes = append(p.unlistedIndexes, sourceIndex)
			}
		}
	}
	return p
}

// parse fills b with the rows of its block. If some values need the server, the first
// pass collects them and a second one uses their conversions.
func (p *parser) parse(ctx context.Context, b *Batch) error {
	defer func() { p.in.unlistedSum.Add(p.unlistedSum) }()
	c, checked := p.in.reader.(blockChecker)
	if checked {
		if err := c.checkBlock(&b.block); err != nil {
			return err
		}
	}
	p.fastPaths = p.fastPaths[:0]
	isValidText := checked && bytes.IndexByte(b.text, 0) < 0
	for i := range p.converters {
		p.converters[i].cache.evictIfNeeded()
		p.fastPaths = append(p.fastPaths, p.converters[i].selectFastPath(isValidText))
	}
	if err := p.encodeRows(b); err != nil {
		return err
	}
	asked, err := p.convertOnServer(ctx)
	if asked {
		err = p.encodeRows(b)
	}
	if err != nil {
		return err
	}
	return b.checkFooter()
}

// selectFastPath returns the fast path for one block. isValidText is true if the block is UTF-8 without NUL.
func (c *converter) selectFastPath(isValidText bool) fastPath {
	hasRange := c.binding.Type.Kind == value.Date || c.binding.Type.Kind == value.Timestamp || c.binding.Type.Kind == value.Timestamptz
	switch {
	case len(c.binding.sourceIndexes) != 1 || c.constant != nil:
	case c.isPassthrough && !hasRange, c.source.fieldFormat == lenientText && isValidText && c.isText && c.binding.Type.Mod < 0:
		return fastPath{sourceIndex: c.binding.sourceIndexes[0]}
	case c.source.fieldFormat == lenientText && c.nulls != nil:
		return fastPath{c.binding.sourceIndexes[0], c.encodeUnlessNull}
	case c.source.fieldFormat == lenientText:
		return fastPath{c.binding.sourceIndexes[0], c.lenient}
	}
	return fastPath{sourceIndex: -1}
}

// convertOnServer converts the pending texts of every column. asked is false if there were none.
func (p *parser) convertOnServer(ctx context.Context) (asked bool, err error) {
	for i := range p.converters {
		c := &p.converters[i]
		if len(c.cache.pendingTexts) > 0 {
			asked = true
			if err := c.cache.convertPending(ctx, p.in.options.Server, c.binding.Column); err != nil {
				return false, err
			}
		}
	}
	return asked, nil
}

func (p *parser) encodeRows(b *Batch) error {
	b.clearRows()
	r := p.row
	p.unlistedSum = 0
	for start, line := 0, 0; start < len(b.text); start, line = start+r.size, line+r.lineCount {
		err := p.splitter.splitRow(b.text[start:], r)
		if err == nil && r.size > maxFieldBytes {
			err = r.checkSize()
		}
		switch {
		case err != nil:
			return newLineRefusal(p.in.name, b.firstLine+int64(line), err)
		case r.isEmpty:
		case r.cause == "" && p.encodeRow(b):
			b.rowSpans = append(b.rowSpans, rowSpan{uint32(start), uint32(start + r.size), uint32(line)})
			p.addUnlisted()
		default:
			bad := p.newBadRow(b.text[start:start+r.size], b.firstLine+int64(line))
			if b.hasLastRow && start == b.lastRowStart {
				bad.Cause += p.in.options.adviseOnLastRow()
			}
			b.Bad = append(b.Bad, bad)
		}
	}
	return nil
}

// addUnlisted includes the unlisted values of the current row in unlistedSum.
func (p *parser) addUnlisted() {
	sum := p.row.unlistedSum
	for _, sourceIndex := range p.unlistedIndexes {
		sum += hashUnlistedValue(p.row.fields[sourceIndex])
	}
	// Not linear, so that the values of different rows cannot be exchanged.
	p.unlistedSum += sum * (sum>>32 | 1)
}

// encodeRow appends the row's values to b, unless one of them is bad.
func (p *parser) encodeRow(b *Batch) bool {
	wire := b.wire
	fields := p.row.fields
	first := len(b.fieldOffsets)
	if cap(b.fieldOffsets)-first < len(p.fastPaths) {
		b.fieldOffsets = slices.Grow(b.fieldOffsets, len(p.fastPaths))
	}
	ends := b.fieldOffsets[first:][:len(p.fastPaths)]
	for i, s := range p.fastPaths {
		if s.sourceIndex >= 0 && len(fields[s.sourceIndex]) > 0 {
			if s.encode == nil {
				wire = pg.AppendField(wire, fields[s.sourceIndex])
				ends[i] = uint32(len(wire))
				continue
			}
			if extended, err := s.encode(pg.StartField(wire), fields[s.sourceIndex]); err == nil {
				wire = pg.EndField(extended, len(wire))
				ends[i] = uint32(len(extended))
				continue
			}
		}
		c := &p.converters[i]
		var err error
		if wire, err = c.appendField(wire, c.binding.getField(p.row)); err != nil {
			return false
		}
		ends[i] = uint32(len(wire))
	}
	b.wire = wire
	b.fieldOffsets = b.fieldOffsets[:first+len(ends)]
	return true
}

// newBadRow returns the current row with its first error and every value that can be converted.
func (p *parser) newBadRow(text []byte, line int64) BadRow {
	bad := BadRow{
		File: p.in.name, Line: line, Cause: p.row.cause, Raw: bytes.Clone(p.in.reader.formatRawRow(text)),
		Values: make([][]byte, len(p.converters)),
	}
	wire := make([]byte, 0, 2*len(text))
	for i := range p.converters {
		c := &p.converters[i]
		extended, err := c.appendField(wire, c.binding.getField(p.row))
		switch {
		case err == nil:
			bad.Values[i], _ = pg.CutField(extended[len(wire):])
			wire = extended
		case bad.Cause == "":
			bad.Column = c.binding.Name
			bad.Value = p.in.formatValue(c.binding, p.row)
			bad.Cause = err.Error()
		}
	}
	return bad
}
