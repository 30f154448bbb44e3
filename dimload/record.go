package dimload

import (
	"fmt"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/runner"
)

// record is an observation of one member, with the source row that it came from.
type record struct {
	key []byte
	history.Observation
	// position is the zero value if the member is absent, or its row was rejected.
	position sourcePosition
	// raw is the row's text. It is kept only if the row could be stored as a reject.
	raw []byte
}

// newKeyOnlyRecord returns a record that has no source row.
func newKeyOnlyRecord(key []byte, at int64, kind history.Kind) record {
	return record{key: key, At: at, Kind: kind}
}

func (r *record) hasSourceRow() bool { return r.position.line != 0 }

// sourcePosition is a row's part of the delivery, counted from 0, and its line there, counted from 1.
type sourcePosition struct {
	part int32
	line int64
}

const lineBits = 44

// pack returns one integer that sorts as the positions do.
func (p sourcePosition) pack() int64 { return int64(p.part)<<lineBits | p.line }

func unpackPosition(packed int64) sourcePosition {
	return sourcePosition{part: int32(packed >> lineBits), line: packed & (1<<lineBits - 1)}
}

// getFileName returns the name of the row's file, or that of delivery if it has no files.
func (p sourcePosition) getFileName(delivery *runner.Delivery) string {
	if len(delivery.Files) == 0 {
		return delivery.Name
	}
	return delivery.Files[p.part].Name
}

func (p sourcePosition) formatLine(delivery *runner.Delivery) string {
	return fmt.Sprintf("%s line %d", p.getFileName(delivery), p.line)
}
