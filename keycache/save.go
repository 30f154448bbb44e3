package keycache

import (
	"errors"
	"fmt"
	"slices"
)

// Save publishes the cache as a file that only this user can read, along with
// metadata: any bytes by which a later reader can tell whether it is still current.
// The file is replaced by renaming, so readers see the old one or the new one.
// It is not synced, since one torn by a crash fails its checksum.
func (c *Cache) Save(path string, metadata []byte) error {
	if err := c.save(path, metadata); err != nil {
		return fmt.Errorf("saving the key cache %s: %w", path, err)
	}
	return nil
}

func (c *Cache) save(path string, metadata []byte) error {
	members := c.flushedMembers().compactCopy()
	labels := c.labels.compactCopy()
	h := fileHeader{[len(magic)]byte([]byte(magic)), formatVersion, uint32(len(metadata)), members.header(), labels.header()}
	head, err := h.encode(metadata)
	if err != nil {
		return err
	}
	body := slices.Concat(members.listChunks(), labels.listChunks())
	temp, err := createTempFile(path, len(metadata))
	if err != nil {
		return err
	}
	if err := temp.write(body...); err != nil {
		return errors.Join(err, temp.discard())
	}
	return temp.publish(head)
}
