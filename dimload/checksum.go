package dimload

import "encoding/binary"

// contentChecksum identifies a set of rows, whatever their order.
type contentChecksum struct{ rowCount, hashSum uint64 }

func (c *contentChecksum) addRow(rowHash uint64) {
	c.rowCount++
	c.hashSum += rowHash
}

// encodeDigest returns the checksum as a [metadata.File.Digest].
func (c *contentChecksum) encodeDigest() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, c.rowCount), c.hashSum)
}
