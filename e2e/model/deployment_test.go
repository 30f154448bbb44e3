package model

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

func TestOtherEncodings(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"LATIN1", "SQL_ASCII"} {
		t.Run(encoding, func(t *testing.T) {
			if pgtest.Citus() && encoding == "LATIN1" {
				t.Skip("it is refused, as TestCitusRefusesToGarbleText shows")
			}
			forEachSeed(t, 2, func(t *testing.T, d random) {
				newWarehouse(t, d, smallShape(d), pgtest.EncodedDatabase(t, encoding)).runRandomScenario()
			})
		})
	}
}

func TestCitusRefusesToGarbleText(t *testing.T) {
	if !pgtest.Citus() {
		t.Skip("it needs a Citus cluster")
	}
	db := pgtest.Connect(t, pgtest.EncodedDatabase(t, "LATIN1"))
	settings := &config.Config{CacheDir: t.TempDir(),
		Dimensions: []config.Dimension{{Name: "customer", Key: []string{"id"}, Source: config.Source{Caller: true}}}}
	_, err := dimload.Load(t.Context(), db, settings, run.Options{Names: []string{"customer"}, Reader: strings.NewReader("id\nZoë\n")})
	if err == nil || !strings.Contains(err.Error(), "ENCODING 'UTF8'") {
		t.Errorf("got %v, expected a refusal that names the encoding to use", err)
	}
}

func TestRoleWithFewGrants(t *testing.T) {
	if pgtest.Citus() {
		t.Skip("it would leave roles behind on a cluster that outlives the test")
	}
	forEachSeed(t, 4, func(t *testing.T, d random) {
		s, database := smallShape(d), pgtest.Database(t)
		s.existing = d.oneIn(2)
		w := newWarehouse(t, d, s, database)
		role := "loader_" + strings.ToLower(rand.Text())
		w.execSQL(w.grantStatements(role)...)
		w.loaders = pgtest.Connect(t, database+"&user="+role)
		if user := w.loaders.Config().ConnConfig.User; user != role {
			t.Fatalf("the loaders connect as %s", user)
		}
		c := w.nextDimload()
		w.dryRun(c)
		w.runAndCheck(c)
		w.runRandomScenario()
	})
}

// grantStatements revokes the default privileges and grants role those that docs/deployment.md lists.
func (w *warehouse) grantStatements(role string) []string {
	database := w.pool.Config().ConnConfig.Database
	statements := []string{"create role " + role + " login", "revoke all on database " + database + " from public",
		"revoke all on schema public from public"}
	grant := func(what string) { statements = append(statements, fmt.Sprintf("grant %s to %s", what, role)) }
	grant("connect, temporary on database " + database)
	grant("usage on schema public")
	if w.oneIn(2) {
		grant("create on database " + database)
	} else {
		statements = append(statements, "create schema starload authorization "+role)
	}
	for _, t := range w.allTables() {
		if t.existing {
			grant("select, insert, update, delete, references on " + t.sqlName)
		} else {
			grant("create on schema public")
		}
	}
	grant("usage on all sequences in schema public")
	return statements
}
