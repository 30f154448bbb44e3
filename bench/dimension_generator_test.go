package bench

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starload/starload/keycache"
)

const seed = 0x5741_7210_ad00_0001

// Times are Unix seconds. Histories and facts lie in 2024, and the nights follow it.
const (
	day       = 24 * 60 * 60
	year      = 366 * day
	yearStart = 1704067200
	yearEnd   = yearStart + year
	beginning = -2208988800  // 1900-01-01
	openEnd   = 253402214400 // 9999-12-31
)

// hashRandom is a pure function of coordinates, so that any row and its expected keys can be computed without storing
// other rows. It mixes as SplitMix64 does.
func hashRandom(coordinates ...int) int {
	x := uint64(seed)
	for _, c := range coordinates {
		x += uint64(c) + 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x ^= x >> 31
	}
	return int(x >> 1)
}

// The first argument of random selects an independent stream.
const (
	drawVersions = iota
	drawStart
	drawUUID
	drawValues
	drawChange
	drawMember
	drawTime
	drawAmount
)

func appendTime(dst []byte, t int) []byte {
	return time.Unix(int64(t), 0).UTC().AppendFormat(dst, time.DateTime)
}

func timeText(t int) string { return string(appendTime(nil, t)) }

func toMicros(t int) int64 { return int64(t) * 1e6 }

type column struct{ name, sqlType string }

type columns []column

// joinFormatted formats each column, with its name as argument 1 and its type as argument 2.
func (cs columns) joinFormatted(format, separator string) string {
	parts := make([]string, len(cs))
	for i, c := range cs {
		parts[i] = fmt.Sprintf(format, c.name, c.sqlType)
	}
	return strings.Join(parts, separator)
}

func (cs columns) joinNames() string      { return cs.joinFormatted("%[1]s", ",") }
func (cs columns) definitionsSQL() string { return cs.joinFormatted("%s %s", ", ") }

// fillerColumns widen a row by n text columns.
func fillerColumns(n int) columns {
	cs := make(columns, n)
	for i := range cs {
		cs[i] = column{"note" + strconv.Itoa(i), "text"}
	}
	return cs
}

func appendFiller(dst []byte, row, n int) []byte {
	return strconv.AppendInt(dst, int64(hashRandom(drawValues, row, n)), 36)
}

type keyKind string

const (
	// textKey is the only kind whose sort order equals the members' numbering.
	textKey     keyKind = "text"
	intKey      keyKind = "int"
	uuidKey     keyKind = "uuid"
	compoundKey keyKind = "compound"
)

// dimension is a generated dimension with a year of history. Members are numbered from 0.
type dimension struct {
	name    string
	members int
	// versions is the mean for a member.
	versions float64
	key      keyKind
	fillers  int
}

// newCustomers is the usual dimension.
func newCustomers(members int) dimension {
	return dimension{name: "customer", members: members, versions: 2.5, key: textKey}
}

func (d dimension) keyColumns() columns {
	id := d.name + "_id"
	switch d.key {
	case intKey:
		return columns{{id, "bigint"}}
	case compoundKey:
		return columns{{d.name + "_region", "text"}, {id, "integer"}}
	default:
		return columns{{id, string(d.key)}}
	}
}

func (d dimension) valueColumns() columns {
	return append(columns{{"name", "text"}, {"city", "text"}, {"segment", "text"}, {"score", "integer"}}, fillerColumns(d.fillers)...)
}

func (d dimension) sourceColumns() columns { return slices.Concat(d.keyColumns(), d.valueColumns()) }

var (
	regions  = []string{"north", "south", "east", "west", "central"}
	cities   = []string{"Accra", "Bergen", "Cordoba", "Da Nang", "Edinburgh", "Fukuoka", "Gdansk", "Hobart", "Izmir", "Jaipur", "Kraków"}
	segments = []string{"consumer", "corporate", "small business"}
)

func uuidOf(member int) []byte {
	high := binary.BigEndian.AppendUint64(nil, uint64(hashRandom(drawUUID, member, 0)))
	return binary.BigEndian.AppendUint64(high, uint64(hashRandom(drawUUID, member, 1)))
}

// appendKey appends a member's business key as CSV.
func (d dimension) appendKey(dst []byte, member int) []byte {
	switch d.key {
	case intKey:
		return strconv.AppendInt(dst, int64(member), 10)
	case uuidKey:
		u := uuidOf(member)
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	case compoundKey:
		return fmt.Appendf(dst, "%s,%d", regions[member%len(regions)], member/len(regions))
	default:
		return strconv.AppendInt(append(dst, d.name[0]), int64(1e8+member), 10)
	}
}

// appendCacheKey appends a member's business key as keycache encodes it.
func (d dimension) appendCacheKey(dst []byte, member int) []byte {
	switch d.key {
	case intKey:
		return keycache.AppendInt(dst, int64(member))
	case uuidKey:
		return keycache.AppendBytes(dst, uuidOf(member))
	case compoundKey:
		return keycache.AppendInt(keycache.AppendText(dst, []byte(regions[member%len(regions)])), int64(member/len(regions)))
	default:
		return keycache.AppendText(dst, d.appendKey(nil, member))
	}
}

// appendRow appends a member's key and values as CSV. No two revisions are equal.
func (d dimension) appendRow(dst []byte, member, revision int) []byte {
	r := hashRandom(drawValues, member) % 1e9
	dst = fmt.Appendf(d.appendKey(dst, member), ",Member %09d,%s,%s,%d",
		r, cities[(r+revision)%len(cities)], segments[r%len(segments)], r%1000+revision)
	for n := range d.fillers {
		dst = appendFiller(append(dst, ','), member, n)
	}
	return dst
}

func (d dimension) maxVersions() int { return int(2*d.versions - 1) }

func (d dimension) versionsOf(member int) int {
	return 1 + hashRandom(drawVersions, member)%d.maxVersions()
}

// versionStart spreads a member's changes over the year, one in each equal share of it.
func (d dimension) versionStart(member, version int) int {
	changes := d.versionsOf(member) - 1
	switch {
	case version == 0:
		return beginning
	case version > changes:
		return openEnd
	}
	share := year / changes
	return yearStart + (version-1)*share + hashRandom(drawStart, member, version)%share
}

func (d dimension) surrogateOf(member, version int) int64 {
	return int64(version*d.members + member + 1)
}

// surrogateAt returns the expected surrogate key of member at t, a time within the year.
func (d dimension) surrogateAt(member, t int) int64 {
	changes := d.versionsOf(member) - 1
	version := 0
	if changes > 0 {
		version = min(changes, (t-yearStart)/(year/changes)+1)
	}
	if d.versionStart(member, version) > t {
		version--
	}
	return d.surrogateOf(member, version)
}

func (d dimension) appendVersions(versions []keycache.Version, member int) []keycache.Version {
	for v := range d.versionsOf(member) {
		versions = append(versions, keycache.Version{
			From: toMicros(d.versionStart(member, v)), To: toMicros(d.versionStart(member, v+1)), Surrogate: d.surrogateOf(member, v),
		})
	}
	versions[len(versions)-1].To = keycache.Forever
	return versions
}

// historyLines yields the table's rows as CSV. A member's versions are physically far apart, as after years of loading.
func (d dimension) historyLines() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var line []byte
		for version := range d.maxVersions() {
			for member := range d.members {
				if version >= d.versionsOf(member) {
					continue
				}
				end := d.versionStart(member, version+1)
				line = d.appendRow(fmt.Appendf(line[:0], "%d,", d.surrogateOf(member, version)), member, version)
				line = appendTime(append(line, ','), d.versionStart(member, version))
				line = appendTime(append(line, ','), end)
				if !yield(fmt.Appendf(line, ",%t,f,f,0,", end == openEnd)) {
					return
				}
			}
		}
	}
}

// sourceSystem simulates the daily state of a dimension's source.
type sourceSystem struct {
	dimension
	night int
	// revisions holds each member's revision number, or deletedRevision.
	revisions []int32
}

const deletedRevision = -1

func (d dimension) sourceSystem() *sourceSystem {
	p := &sourceSystem{dimension: d, revisions: make([]int32, d.members)}
	for member := range p.revisions {
		p.revisions[member] = int32(d.versionsOf(member) - 1)
	}
	return p
}

// defaultChangeRate is the number of members per thousand that change each day.
const defaultChangeRate = 20

// advanceOneDay applies one day's changes. Per thousand members, changes are updated, 2 deleted and 5 inserted.
func (p *sourceSystem) advanceOneDay(changes int) {
	p.night++
	for member, revision := range p.revisions {
		switch draw := hashRandom(drawChange, member, p.night) % 1000; {
		case revision == deletedRevision:
		case draw < changes:
			p.revisions[member]++
		case draw >= 998:
			p.revisions[member] = deletedRevision
		}
	}
	p.revisions = append(p.revisions, make([]int32, p.members/200)...)
}

func (p *sourceSystem) asOf() string { return timeText(yearEnd + p.night*day) }

// snapshotLines yields the members as a CSV file's lines.
func (p *sourceSystem) snapshotLines() iter.Seq[[]byte] {
	return csvLines(p.sourceColumns(), len(p.revisions), func(dst []byte, member int) []byte {
		if p.revisions[member] == deletedRevision {
			return dst
		}
		return p.appendRow(dst, member, int(p.revisions[member]))
	})
}

// csvLines yields a header, then those of n rows for which appendRow appends anything.
func csvLines(header columns, n int, appendRow func(dst []byte, i int) []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		line := []byte(header.joinNames())
		for i := 0; len(line) == 0 || yield(line); i++ {
			if i == n {
				return
			}
			line = appendRow(line[:0], i)
		}
	}
}
