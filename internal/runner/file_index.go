package runner

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
)

// FileIndex finds the files that were loaded before, and reads as few of them as it can. It applies
// the rules for which the bytes of a file suffice; [Classifier] lists all rules.
type FileIndex struct {
	tx     *pg.Tx
	target int32
	// directory is the one that recorded paths are relative to.
	directory string
	records   []metadata.File
	// byIdentity has the latest record of each identity. byBaseName lists the identities that a moved file may have had.
	byIdentity map[identity]metadata.File
	byBaseName map[identity][]identity
	byStamp    map[stampedPath]metadata.File
	byPath     map[string][]metadata.File
	bySize     map[int64][]metadata.File
	// recognized are the records of files that had to be read to be recognized.
	recognized []metadata.File
}

// identity distinguishes deliveries: the whole path and the stated as-of time.
type identity struct {
	path string
	asOf int64
}

func (id identity) baseName() identity {
	return identity{source.StripCompression(path.Base(id.path)), id.asOf}
}

type stampedPath struct{ path, stamp string }

// newFileIndex indexes records, which are target's in run order. Their paths are relative to directory.
func newFileIndex(tx *pg.Tx, target int32, directory string, records []metadata.File) *FileIndex {
	x := &FileIndex{
		tx: tx, target: target, directory: directory, records: records,
		byIdentity: map[identity]metadata.File{}, byBaseName: map[identity][]identity{},
		byStamp: map[stampedPath]metadata.File{}, byPath: map[string][]metadata.File{}, bySize: map[int64][]metadata.File{},
	}
	for _, record := range records {
		id := identity{record.Path, record.AsOf}
		if _, isKnown := x.byIdentity[id]; !isKnown {
			x.byBaseName[id.baseName()] = append(x.byBaseName[id.baseName()], id)
		}
		x.byIdentity[id] = record
		x.byStamp[stampedPath{record.Path, record.Stamp}] = record
		x.byPath[record.Path] = append(x.byPath[record.Path], record)
		x.bySize[record.Size] = append(x.bySize[record.Size], record)
	}
	return x
}

func (x *FileIndex) newIdentity(name string, asOf int64) identity {
	return identity{metadata.StoredPath(x.tx, name), asOf}
}

// findEarlierLoad returns the load that d's files repeat under the rules of entry, or nil.
func (x *FileIndex) findEarlierLoad(d *Delivery, entry Entry) (*metadata.File, error) {
	earlier, err := x.findByIdentity(d)
	if earlier != nil || err != nil || !entry.SkipsCopies {
		return earlier, err
	}
	return x.findCopy(d, entry.HasFileDate)
}

// findByIdentity returns the earlier load if every file of d has the content of the latest
// load with its identity, or is such a file moved or compressed. Otherwise it returns nil.
func (x *FileIndex) findByIdentity(d *Delivery) (*metadata.File, error) {
	var earlier *metadata.File
	var found []metadata.File
	for i := range d.Files {
		f := &d.Files[i]
		record, err := x.findFile(f, d.AsOf)
		// Parts that were last loaded in different runs have not been loaded as one snapshot.
		if record == nil || err != nil || earlier != nil && record.Run != earlier.Run {
			return nil, err
		}
		earlier = record
		isMoved := record.Path != metadata.StoredPath(x.tx, f.Name)
		if isMoved {
			found = append(found, x.moveEarlierRecords(record, f.Name)...)
		}
		if isMoved || f.Stamp != "" && f.Stamp != record.Stamp {
			found = append(found, f.newRecord(d.AsOf, record))
		}
	}
	x.recognized = append(x.recognized, found...)
	return earlier, nil
}

// findFile returns the record whose content f has: the latest with its identity, or that of a file which was moved to f. It may be nil.
func (x *FileIndex) findFile(f *File, asOf int64) (*metadata.File, error) {
	id := x.newIdentity(f.Name, asOf)
	if record, isUnchanged := x.byStamp[stampedPath{id.path, f.Stamp}]; isUnchanged && f.Stamp != "" {
		f.digest, f.contentDigest = record.Digest, record.ContentDigest
	}
	latest, hasIdentity := x.byIdentity[id]
	if hasIdentity {
		if isSame, err := f.hasContentOf(&latest); isSame || err != nil {
			return &latest, err
		}
	}
	var moved *metadata.File
	for _, other := range x.byBaseName[id.baseName()] {
		// A record that is older than the latest load of f's own identity does not count.
		record := x.byIdentity[other]
		if other == id || record.Run < latest.Run || moved != nil && record.Run < moved.Run {
			continue
		}
		isSame, err := f.hasContentOf(&record)
		if err != nil {
			return nil, err
		}
		if isSame && x.isGone(record.Path) {
			moved = &record
		}
	}
	return moved, nil
}

// moveEarlierRecords returns, under a new path, the records with the identity of latest that precede it. A correction needs them all.
func (x *FileIndex) moveEarlierRecords(latest *metadata.File, newPath string) (moved []metadata.File) {
	for _, record := range x.byPath[latest.Path] {
		if record.AsOf == latest.AsOf && record.Run < latest.Run {
			record.Path = newPath
			record.Stamp = ""
			moved = append(moved, record)
		}
	}
	return moved
}

// isGone reports whether a recorded path no longer names a file.
func (x *FileIndex) isGone(name string) bool {
	name = filepath.FromSlash(name)
	if !filepath.IsAbs(name) {
		name = filepath.Join(x.directory, name)
	}
	_, err := os.Stat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// findCopy returns a load of the bytes of d's file under another identity, or nil. It prefers one whose rows are in the table.
// If hasFileDate, the as-of time is part of the rows, and so must be equal too.
func (x *FileIndex) findCopy(d *Delivery, hasFileDate bool) (*metadata.File, error) {
	// A file that overwrites a loaded one may be a correction, which only its rows can show.
	if latest, exists := x.byIdentity[x.newIdentity(d.Name, d.AsOf)]; len(d.Files) == 0 || exists && latest.IsStanding() {
		return nil, nil
	}
	f := &d.Files[0]
	var original *metadata.File
	for _, record := range x.bySize[f.Size] {
		digest, err := f.Digest()
		if err != nil {
			return nil, err
		}
		isSame := bytes.Equal(digest, record.Digest) && (!hasFileDate || record.AsOf == d.AsOf)
		if isSame && (original == nil || record.IsStanding() || !original.IsStanding()) {
			original = &record
		}
	}
	if original == nil {
		return nil, nil
	}
	if original.AsOf == d.AsOf && x.isGone(original.Path) {
		// The file was renamed, and keeps its identity.
		x.recognized = append(x.recognized, x.moveEarlierRecords(original, f.Name)...)
	} else {
		original.IsCopy = true
	}
	x.recognized = append(x.recognized, f.newRecord(d.AsOf, original))
	return original, nil
}

// saveRecognized records the files that had to be read to be recognized, so that the next load need not read them.
func (x *FileIndex) saveRecognized(ctx context.Context) error {
	return metadata.RecordFiles(ctx, x.tx, x.target, x.recognized)
}

// findLastRun returns the highest run among the records, or 0.
func (x *FileIndex) findLastRun() int64 {
	if len(x.records) == 0 {
		return 0
	}
	return x.records[len(x.records)-1].Run
}
