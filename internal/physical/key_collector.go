package physical

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// KeyCollector gathers the distinct foreign key values of rows that are copied without triggers, and checks them at the end.
type KeyCollector struct {
	checker *ForeignKeyChecker
	table   *pg.Table
	// sets has one entry for each foreign key of checker.
	sets     []keySet
	fields   [][]byte
	maxBytes int64
	// hasTables is true once the temporary tables of sets exist.
	hasTables bool
}

// keySet is the distinct values of one foreign key: some in memory, and the others in a temporary table.
type keySet struct {
	// fieldIndexes are the key's columns among the copied ones.
	fieldIndexes []int
	// integerType is set if the key is one integer column. Its values are then in bitmaps, by value divided by bitmapBits.
	integerType *value.Type
	bitmaps     map[int64]*bitmap
	// tuples has other keys, as COPY fields.
	tuples    map[string]struct{}
	scratch   []byte
	byteCount int64

	tableName    string
	flushedCount int64
}

const bitmapShift, bitmapBits = 12, 1 << 12

type bitmap [bitmapBits / 64]uint64

// NewKeyCollector returns a collector for rows of table with the fields columns. It keeps about maxBytes in memory.
func (c *ForeignKeyChecker) NewKeyCollector(table *pg.Table, columns []*pg.Column, maxBytes int64) *KeyCollector {
	collector := &KeyCollector{checker: c, table: table, fields: make([][]byte, len(columns)), maxBytes: maxBytes}
	for _, key := range c.keys {
		set := keySet{bitmaps: map[int64]*bitmap{}, tuples: map[string]struct{}{}, tableName: pg.TempName("keys")}
		for _, name := range key.listColumns() {
			set.fieldIndexes = append(set.fieldIndexes, slices.Index(columns, table.Column(name)))
		}
		if first := columns[set.fieldIndexes[0]]; len(set.fieldIndexes) == 1 && first.Type.IsInteger() {
			set.integerType = &first.Type
		}
		collector.sets = append(collector.sets, set)
	}
	return collector
}

// AddRow adds the keys of a row, given as binary COPY fields.
func (c *KeyCollector) AddRow(encodedFields []byte) {
	for i := range c.fields {
		c.fields[i], encodedFields = pg.CutField(encodedFields)
	}
	for i := range c.sets {
		c.sets[i].addKey(c.fields)
	}
}

func (s *keySet) addKey(fields [][]byte) {
	if s.integerType != nil {
		if wire := fields[s.fieldIndexes[0]]; wire != nil {
			n, _ := s.integerType.Int(wire)
			s.addInteger(n)
		}
		return
	}
	s.scratch = s.scratch[:0]
	for _, index := range s.fieldIndexes {
		s.scratch = pg.AppendField(s.scratch, fields[index])
	}
	if _, exists := s.tuples[string(s.scratch)]; !exists {
		const entryOverheadBytes = 48
		s.tuples[string(s.scratch)] = struct{}{}
		s.byteCount += entryOverheadBytes + int64(len(s.scratch))
	}
}

func (s *keySet) addInteger(n int64) {
	words := s.bitmaps[n>>bitmapShift]
	if words == nil {
		words = new(bitmap)
		s.bitmaps[n>>bitmapShift] = words
		s.byteCount += bitmapBits / 8
	}
	offset := uint64(n) % bitmapBits
	words[offset/64] |= 1 << (offset % 64)
}

// FlushIfFull moves the keys to the server if they exceed the memory limit.
func (c *KeyCollector) FlushIfFull(ctx context.Context) error {
	var byteCount int64
	for i := range c.sets {
		byteCount += c.sets[i].byteCount
	}
	if byteCount < c.maxBytes {
		return nil
	}
	return c.flushKeys(ctx)
}

func (c *KeyCollector) flushKeys(ctx context.Context) error {
	tx := c.checker.tx
	if !c.hasTables {
		var statements []string
		for i, key := range c.checker.keys {
			statements = append(statements, fmt.Sprintf("create temporary table %s on commit drop as select %s from %s with no data",
				c.sets[i].tableName, key.listColumnsSQL(), c.table.SQL()))
		}
		if err := tx.Exec(ctx, strings.Join(statements, "; ")); err != nil {
			return err
		}
		c.hasTables = true
	}
	for i, key := range c.checker.keys {
		set := &c.sets[i]
		if err := tx.Copy(ctx, set.tableName, key.listColumns(), set.encodeRows); err != nil {
			return err
		}
		clear(set.bitmaps)
		clear(set.tuples)
		set.byteCount = 0
	}
	return nil
}

// encodeRows yields the keys in memory as COPY data, and counts them as flushed.
func (s *keySet) encodeRows(yield func([]byte, error) bool) {
	var piece []byte
	isOpen := true
	endRow := func() {
		s.flushedCount++
		if len(piece) >= pg.CopyPieceSize {
			isOpen = isOpen && yield(piece, nil)
			piece = piece[:0]
		}
	}
	for tuple := range s.tuples {
		piece = append(pg.AppendRow(piece, len(s.fieldIndexes)), tuple...)
		endRow()
	}
	for high, words := range s.bitmaps {
		for index, word := range words {
			for ; word != 0; word &= word - 1 {
				piece = pg.AppendRow(piece, 1)
				// The value was decoded from this type, so it fits.
				field, _ := s.integerType.AppendInt(pg.StartField(piece), high<<bitmapShift|int64(index*64+bits.TrailingZeros64(word)))
				piece = pg.EndField(field, len(piece))
				endRow()
			}
		}
	}
	if isOpen {
		yield(piece, nil)
	}
}

// CheckKeys is [ForeignKeyChecker.CheckRows] for the collected rows. The collector must not be used afterwards.
func (c *KeyCollector) CheckKeys(ctx context.Context, mode LockMode) (bool, error) {
	if err := c.flushKeys(ctx); err != nil {
		return false, err
	}
	mode, err := c.checker.lockTables(ctx, mode)
	if err != nil {
		return false, err
	}
	var tableNames []string
	for i, key := range c.checker.keys {
		set := &c.sets[i]
		isValid, err := c.checker.checkKey(ctx, key, pg.Statement{SQL: "table " + set.tableName}, set.flushedCount, mode)
		if err != nil || !isValid {
			return false, err
		}
		tableNames = append(tableNames, set.tableName)
	}
	return true, c.checker.tx.Exec(ctx, "drop table "+strings.Join(tableNames, ", "))
}
