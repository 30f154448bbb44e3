package metadata

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
)

// File is a file, or a query's result, as a run read it.
type File struct {
	Path string
	// AsOf is the explicit as-of time, or [NoAsOf].
	AsOf int64
	// Size is 0 for a table or a query, whose Digest is a hash of its rows.
	Size   int64
	Digest []byte
	// ContentDigest is the digest of a compressed file's decompressed bytes, or nil.
	ContentDigest []byte
	// Stamp is the file's metadata from the file system. While it is unchanged, Digest is assumed to be current.
	Stamp string
	// IsCopy is true if the file was skipped because Run had its content under another identity.
	IsCopy bool

	Run int64
	// Undone or Replaced is true if the run's rows are no longer in the table.
	Undone, Replaced bool
	// OnRepeat is how the run treated the deliveries that it repeated, or empty.
	OnRepeat config.OnRepeat
}

// IsStanding reports whether the run's rows are in the table.
func (f *File) IsStanding() bool { return !f.Undone && !f.Replaced }

// fileRunColumns selects Run, Undone, Replaced and OnRepeat from run_log.
const fileRunColumns = "run, undone_at is not null, replaced_by is not null, coalesce(on_repeat, '')"

// ListFiles returns what was loaded into a target, oldest first.
func (t *Target) ListFiles(ctx context.Context, tx *pg.Tx) ([]File, error) {
	return t.queryFiles(ctx, tx, "true")
}

// ListRelatedFiles returns the loaded files that match one of paths, the explicit as-of time asOf, or digest, oldest first.
func (t *Target) ListRelatedFiles(ctx context.Context, tx *pg.Tx, paths []string, asOf int64, digest []byte) ([]File, error) {
	escapedPaths := make([]string, len(paths))
	for i, path := range paths {
		escapedPaths[i] = escapeText(tx, path)
	}
	return t.queryFiles(ctx, tx, "(path = any($2::text[]) or as_of = $3 or digest = $4)", escapedPaths, nullableAsOf(asOf), digest)
}

func (t *Target) queryFiles(ctx context.Context, tx *pg.Tx, where string, args ...any) ([]File, error) {
	// As a plain join, missing statistics could have each file compared with each run.
	rows, _ := tx.Query(ctx, `select path, as_of, size, digest, content_digest, stamp, is_copy, r.*
		from starload.files f, lateral (select `+fileRunColumns+` from starload.run_log where run = f.run offset 0) r(id)
		where target = $1 and `+where+` order by run, is_copy desc`, append([]any{t.ID}, args...)...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (File, error) {
		f := File{AsOf: NoAsOf}
		var asOf *time.Time
		err := row.Scan(&f.Path, &asOf, &f.Size, &f.Digest, &f.ContentDigest, &f.Stamp, &f.IsCopy,
			&f.Run, &f.Undone, &f.Replaced, &f.OnRepeat)
		if asOf != nil {
			f.AsOf = asOf.UnixMicro()
		}
		return f, err
	})
}

// RecordFiles inserts files under their runs, or updates their sizes, digests and stamps. An existing record keeps its as-of time.
func RecordFiles(ctx context.Context, tx *pg.Tx, target int32, files []File) error {
	if len(files) == 0 {
		return nil
	}
	var paths, stamps []string
	var runs, sizes []int64
	var times []*time.Time
	var digests, contentDigests [][]byte
	var copies []bool
	for _, f := range files {
		paths = append(paths, escapeText(tx, f.Path))
		stamps = append(stamps, f.Stamp)
		copies = append(copies, f.IsCopy)
		digests = append(digests, f.Digest)
		contentDigests = append(contentDigests, f.ContentDigest)
		runs = append(runs, f.Run)
		sizes = append(sizes, f.Size)
		times = append(times, nullableAsOf(f.AsOf))
	}
	return tx.Exec(ctx, `insert into starload.files (target, path, run, as_of, size, digest, content_digest, stamp, is_copy)
		select distinct on (2, 3) $1::int, *
		from unnest($2::text[], $3::bigint[], $4::timestamptz[], $5::bigint[], $6::bytea[], $7::bytea[], $8::text[], $9::boolean[])
		order by 2, 3 on conflict (target, path, run) do update
		set (size, digest, content_digest, stamp) = (excluded.size, excluded.digest, excluded.content_digest, excluded.stamp)`,
		target, paths, runs, times, sizes, digests, contentDigests, stamps, copies)
}

// FindSameAsLast returns the last load of a path and as-of time if it had the same digest, else nil.
func (t *Target) FindSameAsLast(ctx context.Context, tx *pg.Tx, f File) (*File, error) {
	last, err := t.queryFiles(ctx, tx, `path = $2 and digest = $4
		and run = (select max(run) from starload.files where target = $1 and path = $2 and as_of is not distinct from $3)`,
		escapeText(tx, f.Path), nullableAsOf(f.AsOf), f.Digest)
	if len(last) == 0 {
		return nil, err
	}
	return &last[0], err
}
