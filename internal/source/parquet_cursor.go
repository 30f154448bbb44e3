package source

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// A columnCursor reads one column of one row group.
type columnCursor struct {
	column         *parquetColumn
	zone           *value.Zone
	pages          parquet.Pages
	page           parquet.Page
	values         parquet.ValueReader
	buffer, unread []parquet.Value
	scratch        []byte
	err            error
}

// peek is the next value, or nil at the end or after an error.
func (c *columnCursor) peek() *parquet.Value {
	if len(c.unread) == 0 && !c.decodeValues() {
		return nil
	}
	return &c.unread[0]
}

// decodeValues refills unread, and returns false at the end of the column or after an error.
func (c *columnCursor) decodeValues() bool {
	for c.err == nil {
		if c.page == nil {
			page, err := c.pages.ReadPage()
			if err != nil {
				c.recordError(err)
				return false
			}
			c.page = page
			c.values = page.Values()
		}
		n, err := c.values.ReadValues(c.buffer)
		if c.recordError(err); n > 0 {
			c.unread = c.buffer[:n]
			return true
		}
		parquet.Release(c.page)
		c.page = nil
	}
	return false
}

func (c *columnCursor) recordError(err error) {
	if !errors.Is(err, io.EOF) {
		c.err = err
	}
}

func (c *columnCursor) appendValue(dst []byte, v *parquet.Value) []byte {
	if v.IsNull() {
		return pg.AppendField(dst, nil)
	}
	return pg.EndField(c.column.appendWire(pg.StartField(dst), v), len(dst))
}

// appendList appends one row's list as a JSON array. It returns nil if that exceeds maxFieldBytes.
func (c *columnCursor) appendList(dst []byte) []byte {
	if level := c.peek().DefinitionLevel(); level < c.column.list.elementLevel {
		c.unread = c.unread[1:]
		if level < c.column.list.elementLevel-1 {
			return pg.AppendField(dst, nil)
		}
		return pg.AppendField(dst, []byte("[]"))
	}
	start := len(dst)
	dst = pg.StartField(dst)
	for separator := byte('['); len(dst)-start <= maxFieldBytes; separator = ',' {
		v := c.peek()
		if v == nil || separator == ',' && v.RepetitionLevel() == 0 {
			return pg.EndField(append(dst, ']'), start)
		}
		dst = c.appendElement(append(dst, separator), v)
		c.unread = c.unread[1:]
	}
	return nil
}

func (c *columnCursor) appendElement(dst []byte, v *parquet.Value) []byte {
	if v.IsNull() {
		return append(dst, "null"...)
	}
	c.scratch = c.column.appendWire(c.scratch[:0], v)
	text := c.column.list.element.formatField(c.scratch, c.zone)
	if t := c.column.list.element.typ; !isText(t) && t.Kind != value.Bytea && json.Valid(text) {
		return append(dst, text...)
	}
	return appendJSONString(dst, text)
}
