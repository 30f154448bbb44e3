package dimcache

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path/filepath"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// formatVersion changes with the meaning of anything that this package stores in a cache.
const formatVersion = 1

// validationToken identifies the table, and the state of it, that a cache reflects. A cache file stores it as its metadata,
// and is used only if it equals the token that the server yields now.
type validationToken struct {
	// Identity is a hash of the settings, the server, the role, and the table's files and columns.
	Identity    [sha256.Size]byte
	Generation  int64
	Fingerprint metadata.Fingerprint
	Projection  dimension.Projection
}

func (t *validationToken) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, t) // It fails only for types of no fixed size.
	return encoded
}

func decodeToken(encoded []byte) (token validationToken, ok bool) {
	_, err := binary.Decode(encoded, binary.BigEndian, &token)
	return token, err == nil
}

// identitySQL detects what the fingerprint cannot: swapped or re-added columns, renamed enum labels and swapped partitions.
const identitySQL = `with recursive family as (
		select $1::bigint::oid as oid union select inhrelid from pg_inherits join family on inhparent = family.oid
	) select concat_ws(' ', (select system_identifier from pg_control_system()), current_database(), current_user),
		concat_ws(' ', (select oid from pg_database where datname = current_database()),
			(select array_agg(array[oid, relfilenode] order by oid) from pg_class join family using (oid)),
			(select array_agg(row(attnum, attname, atttypid, atttypmod, attcollation) order by attnum)
				from pg_attribute where attrelid = $1::bigint::oid and attnum > 0),
			(select md5(array_agg(row(oid, enumlabel) order by oid)::text) from pg_enum))`

// readIdentity returns [validationToken.Identity] and the path of the cache file, which is "" if the table can have none.
func readIdentity(ctx context.Context, tx *pg.Tx, layout *dimension.Layout) (identity [sha256.Size]byte, path string, err error) {
	var connection, structure string
	if err := tx.QueryRow(ctx, identitySQL, layout.Table.OID).Scan(&connection, &structure); err != nil {
		return identity, "", err
	}
	settings := fmt.Sprintf("%d %q %q %+v %d %d", formatVersion, layout.Env.Zone.Location(), layout.Keys.OrderSQL("d"),
		layout.Config.Layout, layout.ComparedCount, layout.Rules.Beginning)
	identity = sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", connection, structure, settings, layout.SelectListSQL()))
	if layout.Env.CacheDir != "" && layout.Table.IsLocalTable {
		// The name omits the settings, so that a change of them replaces the file and leaves no stale one.
		name := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", connection, layout.Table.Name, layout.Config.Name))
		path = filepath.Join(layout.Env.CacheDir, fmt.Sprintf("%x.keys", name[:12]))
	}
	return identity, path, nil
}
