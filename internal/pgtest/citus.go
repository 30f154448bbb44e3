package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

const citusVariable = "STARLOAD_TEST_CITUS"

// Citus reports whether each database is a Citus cluster.
func Citus() bool { return os.Getenv(citusVariable) != "" }

// citus is a running cluster. Each of its databases has its own list of nodes,
// which a fresh one copies from the database that the environment names.
type citus struct {
	config *pgx.ConnConfig
	// nodes begin with the coordinator.
	nodes []node
}

type node struct {
	Host string
	Port int
}

func findCitus(connString string) (*citus, error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, connString)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", citusVariable, err)
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, "SELECT nodename, nodeport FROM pg_dist_node WHERE groupid <> 0 AND noderole = 'primary' ORDER BY nodeid")
	workers, err := pgx.CollectRows(rows, pgx.RowToStructByPos[node])
	if err != nil {
		return nil, fmt.Errorf("%s: listing the workers: %w", citusVariable, err)
	}
	config := conn.Config()
	return &citus{config, append([]node{{config.Host, int(config.Port)}}, workers...)}, nil
}

func (c *citus) connStringFor(n node, database string) string {
	return buildConnString(c.config, n.Host, n.Port, database)
}

func (c *citus) onEachNode(database string, statement string) error {
	var group errgroup.Group
	for _, n := range c.nodes {
		group.Go(func() error { return execStatements(c.connStringFor(n, database), statement) })
	}
	return group.Wait()
}

func (c *citus) createDatabase(database, options string) (string, error) {
	if err := c.onEachNode(c.config.Database, "CREATE DATABASE "+database+" "+options); err != nil {
		return "", err
	}
	if err := c.onEachNode(database, "CREATE EXTENSION citus"); err != nil {
		return "", err
	}
	coordinator := c.nodes[0]
	register := []string{fmt.Sprintf("SELECT citus_set_coordinator_host('%s', %d)", coordinator.Host, coordinator.Port)}
	for _, worker := range c.nodes[1:] {
		register = append(register, fmt.Sprintf("SELECT citus_add_node('%s', %d)", worker.Host, worker.Port))
	}
	connString := c.connStringFor(coordinator, database)
	return connString, c.runExclusively(func() error { return execStatements(connString, register...) })
}

// runExclusively runs work under a lock that excludes other test processes. Adding a node rewrites the roles, which
// all databases share.
func (c *citus) runExclusively(work func() error) error {
	ctx := context.Background()
	conn, err := pgx.ConnectConfig(ctx, c.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock(hashtext('pgtest'))"); err != nil {
		return err
	}
	return work()
}

func (c *citus) dropDatabase(database string) (err error) {
	// Citus restarts its maintenance daemon, which may reconnect to the database just before the drop.
	const inUse, attempts = "55006", 5
	for range attempts {
		err = c.onEachNode(c.config.Database, dropStatement(database))
		if serverErr, ok := errors.AsType[*pgconn.PgError](err); !ok || serverErr.Code != inUse {
			break
		}
	}
	return err
}

// tearDown does nothing, because the tests did not start the cluster.
func (*citus) tearDown() error { return nil }
