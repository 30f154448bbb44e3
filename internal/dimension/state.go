package dimension

import (
	"crypto/sha256"
	"slices"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
)

// Digest identifies a row's type 1 and type 2 values. It is half a SHA-256, so that even crafted rows do not collide.
type Digest [16]byte

// Digester computes digests. It reuses its buffers, so it is not safe for concurrent use.
type Digester struct{ fields, canonical []byte }

// Digest returns the digest of the compared values, which value returns by their index in [Layout.Values].
func (d *Digester) Digest(l *Layout, value func(column int) []byte) Digest {
	d.fields = d.fields[:0]
	for column := l.Keys.Len(); column < l.Keys.Len()+l.ComparedCount; column++ {
		wire := value(column)
		if wire != nil && l.Rules.Columns[column].Equal != nil {
			d.canonical = l.Values[column].Column.Type.AppendCanonical(append(d.canonical[:0], 0), wire)
			wire = d.canonical
		}
		d.fields = pg.AppendField(d.fields, wire)
	}
	return DigestFields(d.fields)
}

// DigestFields is [Digester.Digest] for the compared values as COPY fields. It requires [Layout.ComparesBytes].
func DigestFields(fields []byte) Digest {
	sum := sha256.Sum256(fields)
	return Digest(sum[:])
}

// ComparesBytes reports whether compared values are equal only if their bytes are.
func (l *Layout) ComparesBytes() bool {
	return !slices.ContainsFunc(l.Rules.Columns[l.Keys.Len():][:l.ComparedCount], func(c history.Column) bool { return c.Equal != nil })
}

// State is what a cache stores of a member besides its ranges: the [Digest] of a
// live member, one byte for one whose versions have ended, and nothing for one that was never observed.
type State []byte

var endedState = State{0}

// Status classifies the member.
func (s State) Status() history.MemberStatus {
	switch len(s) {
	case len(Digest{}):
		return history.Live
	case 0:
		return history.NeverObserved
	default:
		return history.Ended
	}
}

// Matches reports whether the member is live with the values of d.
func (s State) Matches(d Digest) bool { return len(s) == len(d) && Digest(s) == d }

// AppendState appends the state of a member with these versions.
func (d *Digester) AppendState(dst []byte, l *Layout, versions []history.Version) State {
	for i := range versions {
		if v := &versions[i]; v.IsLive() {
			digest := d.Digest(l, func(column int) []byte { return v.Values[column] })
			return append(dst, digest[:]...)
		}
	}
	if history.FirstObserved(versions) != nil {
		return append(dst, endedState...)
	}
	return dst
}
