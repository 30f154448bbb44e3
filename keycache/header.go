package keycache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"
)

const (
	magic = "starload keycache\n"
	// formatVersion changes whenever the meaning of a file's bytes does.
	formatVersion = 2
	checksumSize  = 8
	// maxMetadataSize keeps a corrupt length from causing a huge allocation.
	maxMetadataSize = 1 << 20
)

var (
	errUnknownFormat = errors.New("not a key cache of this version of Starload")
	errCorrupt       = errors.New("the key cache is damaged or truncated")
)

// fileHeader starts a file. The metadata and a checksum of both follow it.
type fileHeader struct {
	Magic           [len(magic)]byte
	Format          uint16
	MetadataSize    uint32
	Members, Labels tableHeader
}

// tableHeader has the hash seed and the sizes of one table in a file: entries, slots, arena bytes, and unused arena bytes.
type tableHeader struct{ Seed, Len, Slots, Arena, Dead uint64 }

func (t *table) header() tableHeader {
	return tableHeader{t.seed, uint64(t.len), uint64(t.slots.len()), uint64(t.arena.end), t.arena.deadBytes}
}

func (h tableHeader) size() int64 {
	return alignToCacheLine(int64(h.Arena)) + alignToCacheLine(int64(h.Slots*slotSize))
}

// alignToCacheLine rounds a size up, so that no slot straddles two cache lines.
func alignToCacheLine(size int64) int64 { return (size + cacheLine - 1) &^ (cacheLine - 1) }

// listChunks returns the byte slices whose concatenation is the table's part of a file.
func (t *table) listChunks() [][]byte {
	pad := func(size int64) []byte { return make([]byte, alignToCacheLine(size)-size) }
	return append(t.arena.listChunks(), pad(int64(t.arena.end)), t.slots, pad(int64(len(t.slots))))
}

func (h tableHeader) isValid() bool {
	const limit = 1 << addressBits
	return h == tableHeader{} || h.Len < h.Slots && h.Slots < limit && h.Dead < h.Arena && h.Arena <= limit
}

// mapTable returns a table that uses the start of body, a part of a mapped file, without copying it.
func (h tableHeader) mapTable(body []byte) table {
	if h.Len == 0 {
		return table{}
	}
	t := table{slots: body[alignToCacheLine(int64(h.Arena)):][:h.Slots*slotSize], len: int(h.Len), seed: h.Seed, isMapped: true}
	t.arena = arena{end: address(h.Arena), deadBytes: h.Dead}
	t.arena.addBlock(body[:h.Arena])
	return t
}

func (h fileHeader) bodyStart() int64 {
	return alignToCacheLine(int64(binary.Size(h)) + int64(h.MetadataSize) + checksumSize)
}

func (h fileHeader) fileSize() int64 {
	return h.bodyStart() + h.Members.size() + h.Labels.size() + checksumSize
}

// encode returns the bytes before the body: h, metadata and their checksum.
func (h fileHeader) encode(metadata []byte) ([]byte, error) {
	if len(metadata) > maxMetadataSize {
		return nil, fmt.Errorf("metadata of %d bytes is over the limit of %d", len(metadata), maxMetadataSize)
	}
	head := make([]byte, h.bodyStart())
	n, err := binary.Encode(head, binary.LittleEndian, h)
	copy(head[n:], metadata)
	end := len(head) - checksumSize
	binary.LittleEndian.PutUint64(head[end:], xxhash.Sum64(head[:end]))
	return head, err
}

// readHeader returns a header that is intact and agrees with the size of its file.
func readHeader(f *os.File) (h fileHeader, metadata []byte, err error) {
	info, err := f.Stat()
	if err != nil {
		return h, nil, err
	}
	fixed := int64(binary.Size(h))
	if info.Size() < fixed {
		return h, nil, errCorrupt
	}
	if err := binary.Read(io.NewSectionReader(f, 0, fixed), binary.LittleEndian, &h); err != nil {
		return h, nil, err
	}
	if string(h.Magic[:]) != magic || h.Format != formatVersion {
		return h, nil, errUnknownFormat
	}
	if h.MetadataSize > maxMetadataSize || !h.Members.isValid() || !h.Labels.isValid() || h.fileSize() != info.Size() {
		return h, nil, errCorrupt
	}
	head := make([]byte, h.bodyStart())
	if _, err := f.ReadAt(head, 0); err != nil {
		return h, nil, err
	}
	if !hasValidChecksum(head) {
		return h, nil, errCorrupt
	}
	return h, head[fixed:][:h.MetadataSize], nil
}

// hasValidChecksum reports whether data ends in the checksum of the rest.
func hasValidChecksum(data []byte) bool {
	end := len(data) - checksumSize
	return xxhash.Sum64(data[:end]) == binary.LittleEndian.Uint64(data[end:])
}
