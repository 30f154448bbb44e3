package source

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"
)

// The wire types of Thrift's compact protocol.
const (
	thriftStop = iota
	thriftTrue
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
)

const (
	maxThriftDepth = 32
	// outerStructBytes is about what the Parquet library keeps for a schema element, a row group or a column chunk,
	// which are the list elements down to outerStructDepth. innerElementBytes is that for any other list element.
	outerStructBytes, outerStructDepth = 1536, 4
	innerElementBytes                  = 64
)

var (
	errThriftSyntax = errors.New("its metadata is not valid Thrift")
	errThriftSize   = errors.New("its metadata is too large")
)

// A thriftScanner estimates the memory that decoding a Thrift value takes, without allocating any.
// The library's decoder limits neither that nor the depth to which it recurses.
type thriftScanner struct {
	input *bufio.Reader
	// availableBytes is the limit less the estimate so far.
	availableBytes int64
}

// scanThriftStruct reads one struct, and returns errThriftSize if decoding it would take more than limit bytes.
func scanThriftStruct(input *bufio.Reader, limit int64) (estimate int64, err error) {
	s := thriftScanner{input, limit}
	err = s.scanValue(thriftStruct, 0)
	return limit - s.availableBytes, err
}

func (s *thriftScanner) reserveBytes(count uint64, size int64) error {
	if count > math.MaxInt32 {
		return errThriftSyntax
	}
	s.availableBytes -= int64(count) * size
	if s.availableBytes < 0 {
		return errThriftSize
	}
	return nil
}

func (s *thriftScanner) scanValue(wireType byte, depth int) (err error) {
	if depth > maxThriftDepth {
		return errThriftSyntax
	}
	switch wireType {
	case thriftTrue, thriftFalse, thriftByte:
		_, err = s.input.Discard(1)
	case thriftI16, thriftI32, thriftI64:
		_, err = binary.ReadUvarint(s.input)
	case thriftDouble:
		_, err = s.input.Discard(8)
	case thriftBinary:
		err = s.scanBinary()
	case thriftList, thriftSet:
		err = s.scanList(depth + 1)
	case thriftStruct:
		err = s.scanFields(depth + 1)
	default:
		// Parquet's metadata has no maps.
		err = errThriftSyntax
	}
	return err
}

func (s *thriftScanner) scanBinary() error {
	size, err := binary.ReadUvarint(s.input)
	if err != nil {
		return err
	}
	// The decoder's buffer doubles as it grows.
	if err := s.reserveBytes(size, 2); err != nil {
		return err
	}
	_, err = s.input.Discard(int(size))
	return err
}

func (s *thriftScanner) scanList(depth int) error {
	header, err := s.input.ReadByte()
	if err != nil {
		return err
	}
	const longFormMark = 15
	count := uint64(header >> 4)
	elementType := header & 0x0F
	elementBytes := int64(innerElementBytes)
	if count == longFormMark {
		if count, err = binary.ReadUvarint(s.input); err != nil {
			return err
		}
	}
	if elementType == thriftStruct && depth <= outerStructDepth {
		elementBytes = outerStructBytes
	}
	for err = s.reserveBytes(count, elementBytes); err == nil && count > 0; count-- {
		err = s.scanValue(elementType, depth)
	}
	return err
}

func (s *thriftScanner) scanFields(depth int) error {
	for {
		header, err := s.input.ReadByte()
		if err != nil || header == thriftStop {
			return err
		}
		if header>>4 == 0 {
			// The field's id follows, instead of a difference in the header.
			if _, err := binary.ReadUvarint(s.input); err != nil {
				return err
			}
		}
		// A boolean field has its value in the header.
		if wireType := header & 0x0F; wireType != thriftTrue && wireType != thriftFalse {
			if err := s.scanValue(wireType, depth); err != nil {
				return err
			}
		}
	}
}
