package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/starload/starload/fault"
)

// IsMissingPartition reports whether the table has no partition for the row.
func (r DataError) IsMissingPartition() bool {
	// The routine's name does not depend on lc_messages. Citus replaces it when it forwards a worker's error.
	return r.PgError != nil && r.Code == checkViolation &&
		(r.Routine == "ExecFindPartition" || strings.HasPrefix(r.Message, "no partition of relation"))
}

// asMissingPartition returns the server's error if err reports a missing partition and has not been explained yet.
func asMissingPartition(err error) (DataError, bool) {
	serverError, _ := errors.AsType[*pgconn.PgError](err)
	dataErr := DataError{serverError}
	return dataErr, dataErr.IsMissingPartition() && !errors.Is(err, fault.ErrRefused)
}

// missingPartitionError wraps err. missingRange is a range of partition keys, or "" if it is unknown.
func missingPartitionError(err error, serverErr DataError, missingRange string) error {
	advice := "Create a partition for that value"
	if missingRange != "" {
		advice = "No partition covers the range " + missingRange + ". Create one in that range"
	}
	return fault.Refused(fmt.Errorf("%w\n%s\n%s, and load again. "+
		"Nothing of this delivery was written; max_rejects does not apply, because the row is valid",
		err, serverErr.Detail, advice))
}

var (
	partitionKeyValue = regexp.MustCompile(`\) = \((.*)\)`)
	rangeBounds       = regexp.MustCompile(`^FOR VALUES FROM \((.*)\) TO \((.*)\)$`)
)

const rangePartitionsSQL = `select format_type(coalesce(atttypid, opcintype), -1),
		array(select pg_get_expr(relpartbound, oid) from pg_class join pg_inherits on inhrelid = oid where inhparent = partrelid)
	from pg_partitioned_table join pg_opclass on pg_opclass.oid = partclass[0]
	left join pg_attribute on attrelid = partrelid and attnum = partattrs[0]
	where partrelid = to_regclass($1) and partstrat = 'r' and partnatts = 1`

// findMissingRange returns the gap between range partitions that contains the refused row's partition key.
// It fails unless the table is partitioned by range on a single column or expression.
func (tx *Tx) findMissingRange(ctx context.Context, serverErr DataError) (string, error) {
	key := partitionKeyValue.FindStringSubmatch(serverErr.Detail)
	if key == nil {
		return "", errors.New("the server's error has no partition key")
	}
	var keyType string
	var definitions, lowerBounds, upperBounds []string
	table := Name{serverErr.SchemaName, serverErr.TableName}
	if err := tx.QueryRow(ctx, rangePartitionsSQL, table.SQL()).Scan(&keyType, &definitions); err != nil {
		return "", err
	}
	unbounded := strings.NewReplacer("(MINVALUE)", "(null)", "(MAXVALUE)", "(null)")
	for _, definition := range definitions {
		if bounds := rangeBounds.FindStringSubmatch(unbounded.Replace(definition)); bounds != nil {
			lowerBounds, upperBounds = append(lowerBounds, bounds[1]), append(upperBounds, bounds[2])
		}
	}
	var from, to string
	err := tx.QueryRow(ctx, fmt.Sprintf(`select
		coalesce((select quote_literal(b) from unnest(array[%[2]s]::%[1]s[]) b where b <= $1::text::%[1]s order by b desc limit 1), ''),
		coalesce((select quote_literal(b) from unnest(array[%[3]s]::%[1]s[]) b where b > $1::text::%[1]s order by b limit 1), '')`,
		keyType, strings.Join(upperBounds, ", "), strings.Join(lowerBounds, ", ")), key[1]).Scan(&from, &to)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("FROM (%s) TO (%s)", cmp.Or(from, "MINVALUE"), cmp.Or(to, "MAXVALUE")), nil
}
