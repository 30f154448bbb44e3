package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/run"
)

// Sources lists deliveries and opens them for reading.
type Sources struct {
	warehouse run.DB
	// directory is the one that configured paths are relative to.
	directory string
	options   run.Options
	env       dimension.Env
	memory    MemoryPlan
	overrides *Overrides
}

// Grouping says which files make one delivery.
type Grouping uint8

// The ways to group files.
const (
	EachFile Grouping = iota
	ByAsOf
	AllFiles
)

// ListDeliveries lists the deliveries of configured, or of the source that the options replace it with, in loading order.
// Unless it fails, the caller must call release, which deletes their temporary files.
func (s *Sources) ListDeliveries(configured config.Source, grouping Grouping) (deliveries []*Delivery, release func(), err error) {
	o := &s.options
	release = func() {}
	var files []source.File
	switch {
	case o.Rows != nil:
		rows := &Delivery{Name: cmp.Or(o.Rows.Name, "rows"), AsOf: s.getExplicitAsOf(), source: configured, isOneShot: true}
		return []*Delivery{rows}, release, nil
	case o.Reader != nil:
		files = make([]source.File, 1)
		files[0], release, err = source.Spool(o.Reader)
	case o.Path != "":
		files, err = source.ListNamed(o.Path, configured.Path, s.directory, s.env.Zone)
		if err == nil && grouping == ByAsOf {
			files = source.WithOtherParts(files, configured.Path, s.directory, s.env.Zone)
		}
	default:
		deliveries, err := s.ListConfigured(configured, grouping)
		if err == nil && configured.Path != "" {
			err = s.checkAge(configured, deliveries)
		}
		if err != nil {
			return nil, nil, err
		}
		return deliveries, release, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return s.groupFiles(files, configured, grouping), release, nil
}

// ListConfigured lists the deliveries of configured, even if the options replace it.
func (s *Sources) ListConfigured(configured config.Source, grouping Grouping) ([]*Delivery, error) {
	switch {
	case configured.Path != "":
		files, err := source.ListFiles(configured.Path, s.directory, s.env.Zone)
		return s.groupFiles(files, configured, grouping), err
	case configured.Table != "" || configured.Query != "":
		return []*Delivery{{Name: cmp.Or(configured.Table, "query"), AsOf: s.getExplicitAsOf(), source: configured}}, nil
	default:
		return nil, nil
	}
}

// groupFiles returns the deliveries that files, which are in loading order, make under grouping.
func (s *Sources) groupFiles(files []source.File, configured config.Source, grouping Grouping) []*Delivery {
	var deliveries []*Delivery
	for _, f := range files {
		asOf := s.getExplicitAsOf()
		if f.Dated {
			asOf = f.Date
		}
		if count := len(deliveries); count == 0 || grouping == EachFile || grouping == ByAsOf && deliveries[count-1].AsOf != asOf {
			deliveries = append(deliveries, &Delivery{Name: f.Name, AsOf: asOf, source: configured})
		}
		d := deliveries[len(deliveries)-1]
		d.Files = append(d.Files, File{File: f})
		if len(d.Files) > 1 {
			d.Name = fmt.Sprintf("%s and %d more", d.Files[0].Name, len(d.Files)-1)
		}
	}
	return deliveries
}

// checkAge refuses a source whose newest file is older than max_age. A file dated in the future does not count.
func (s *Sources) checkAge(configured config.Source, deliveries []*Delivery) error {
	if configured.MaxAge == 0 {
		return nil
	}
	var newest *File
	for _, d := range deliveries {
		for i := range d.Files {
			if f := &d.Files[i]; f.Dated && !isFuture(f.Date) {
				newest = f
			}
		}
	}
	problem := "every file is dated more than two days ahead"
	if newest != nil {
		age := cmp.Or(s.options.AsOf, time.Now()).Sub(time.UnixMicro(newest.Date))
		if age <= configured.MaxAge {
			return nil
		}
		problem = fmt.Sprintf("the newest file, %s, is dated %s ago", newest.Name, formatHours(age))
	}
	if s.overrides.PassesGuard() {
		return nil
	}
	return fault.Refused(fmt.Errorf("%s, and source.max_age is %s; nothing was loaded. Find out why a current file did not come, "+
		"or pass --force to load what is there, which also passes every other guard", problem, formatHours(configured.MaxAge)))
}

func formatHours(d time.Duration) string {
	return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
}

// OpenInput opens one part of d. A query's @as_of is now unless d states it. expect lists the columns that the caller will bind.
func (s *Sources) OpenInput(ctx context.Context, d *Delivery, part int, now time.Time, expect []string) (*source.Input, error) {
	o := source.Options{
		Source: d.source, Zone: s.env.Zone, Server: s.env.Server, ExpectedNames: expect,
		ReadAheadBytes: s.memory.ChunkBytes, Memory: s.memory.TotalBytes,
		HashesUnlisted: d.HashesUnlisted, FileDate: d.AsOf, Dated: d.AsOf != metadata.NoAsOf,
	}
	switch {
	case d.isOneShot:
		return source.OpenRows(*s.options.Rows, o)
	case len(d.Files) > 0:
		return source.OpenFile(d.Files[part].File, o)
	}
	asOf := d.AsOf
	if !o.Dated {
		asOf = now.UnixMicro()
	}
	connect := pg.Dialer(s.warehouse)
	if d.source.Database != "" {
		connect = func(ctx context.Context) (*pgx.Conn, error) { return pg.Dial(ctx, d.source.Database, "starload") }
	} else if blocking, err := pg.FindBlockingConn(ctx, s.warehouse); err != nil {
		return nil, err
	} else if blocking != nil {
		return source.OpenSpooledQuery(ctx, blocking, asOf, o)
	}
	conn, err := connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to the source of %s: %w", d.Name, err)
	}
	return source.OpenQuery(ctx, conn, asOf, o)
}

// ReadColumnTypes fails unless d has all listed columns. The function that it returns gives a column's SQL type, or "" if d has no types.
func (s *Sources) ReadColumnTypes(ctx context.Context, d *Delivery, listed []string) (func(string) string, error) {
	in, err := s.OpenInput(ctx, d, 0, time.Now(), listed)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	types := map[string]string{}
	columns := make([]source.Column, len(listed))
	for i, name := range listed {
		types[name] = in.TypeOf(name)
		columns[i] = source.Column{Name: name, Type: value.TextType}
	}
	_, err = in.Bind(columns)
	return func(column string) string { return types[column] }, err
}

// getExplicitAsOf returns the as-of time of the options, or [metadata.NoAsOf].
func (s *Sources) getExplicitAsOf() int64 {
	if s.options.AsOf.IsZero() {
		return metadata.NoAsOf
	}
	return s.options.AsOf.UnixMicro()
}
