package source

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	// footerTrailerSize is the footer's length and the magic that follow it.
	footerTrailerSize = 8
	maxSchemaDepth    = 100
)

var (
	errSchemaDepth = fmt.Errorf("its schema is nested deeper than the limit of %d levels", maxSchemaDepth)
	errNoFooter    = errors.New("it does not end in a Parquet footer")
)

// A footerOutline is the part of a Parquet footer that decides the size of the library's column tree.
type footerOutline struct {
	Schema []struct {
		ChildCount int32 `thrift:"5,optional"`
	} `thrift:"2,required"`
	RowGroups []struct {
		RowCount int64 `thrift:"3,optional"`
	} `thrift:"4,optional"`
}

// estimateFooterBytes returns the memory that opening a Parquet file takes, or errThriftSize if that is over limit.
func estimateFooterBytes(file *io.SectionReader, limit int64) (int64, error) {
	var trailer [footerTrailerSize]byte
	end := file.Size() - footerTrailerSize
	if end < 0 {
		return 0, errNoFooter
	}
	if _, err := file.ReadAt(trailer[:], end); err != nil {
		return 0, err
	}
	size := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(trailer[4:]) != parquetMagic || size > end {
		return 0, errNoFooter
	}
	// The library keeps two copies of the footer's bytes.
	estimate := 2 * size
	input := bufio.NewReader(io.NewSectionReader(file, end-size, size))
	decodedBytes, err := scanThriftStruct(input, limit-estimate)
	if err != nil {
		return 0, err
	}
	input.Reset(io.NewSectionReader(file, end-size, size))
	var outline footerOutline
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(input)).Decode(&outline); err != nil {
		return 0, err
	}
	treeBytes, err := outline.estimateTreeBytes()
	estimate += decodedBytes + treeBytes
	if err == nil && estimate > limit {
		err = errThriftSize
	}
	return estimate, err
}

// estimateTreeBytes counts each column's path, and its pointers into every row group, whether that has the column or not.
func (o *footerOutline) estimateTreeBytes() (estimate int64, err error) {
	const pathElementBytes, chunkPointerBytes = 64, 32
	// remaining has, for each enclosing group, the number of children that have not ended.
	var remaining []int32
	for _, element := range o.Schema {
		estimate += int64(len(remaining))*pathElementBytes + int64(len(o.RowGroups))*chunkPointerBytes
		if element.ChildCount > 0 {
			remaining = append(remaining, element.ChildCount)
			if len(remaining) > maxSchemaDepth {
				return 0, errSchemaDepth
			}
			continue
		}
		for last := len(remaining) - 1; last >= 0; last-- {
			remaining[last]--
			if remaining[last] > 0 {
				break
			}
			remaining = remaining[:last]
		}
	}
	return estimate, nil
}
