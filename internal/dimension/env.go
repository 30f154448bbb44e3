package dimension

import (
	"time"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// Env is what all tables of one load share.
type Env struct {
	Zone *value.Zone
	// Server converts the values that Go does not, on a connection of its own.
	Server *pg.Converter
	// CacheDir is empty if no cache file may be read or written.
	CacheDir string
	// IsDryRun is true if the transaction will be rolled back, so that nothing outside it may change.
	IsDryRun bool
	// PageRows is how many stored rows a scan may hold at once.
	PageRows int
}

// Time converts microseconds to a time in Zone. It returns the zero time for [history.MinTime] and [history.MaxTime].
func (e Env) Time(at int64) time.Time {
	if at == history.MinTime || at == history.MaxTime {
		return time.Time{}
	}
	return time.UnixMicro(at).In(e.Zone.Location())
}

// FormatTime formats microseconds as a timestamptz in Zone.
func (e Env) FormatTime(at int64) string {
	text, _ := value.TimestamptzType.AppendText(nil, value.TimestamptzType.AppendInstant(nil, at, e.Zone), e.Zone)
	return string(text)
}
