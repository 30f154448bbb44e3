package e2e

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/run"
)

// checkInvariants runs after each successful load. It requires valid history, stable keys, counts that reconcile and,
// after factload, correct surrogate keys.
func (s *scenario) checkInvariants(program string, args []string, before tableDump) {
	path := "starload.toml"
	if i := slices.Index(args, "-c"); i >= 0 {
		path = args[i+1]
	}
	cfg, err := config.Read(s.MkAbs(path))
	s.Check(err)
	after := s.dumpTables(false)
	var dimensions []string
	for _, d := range cfg.Dimensions {
		if rows := after.rowsOf(d.Table); len(rows) > 0 {
			dimensions = append(dimensions, d.Name)
			s.checkStableKeys(d, before.rowsOf(d.Table), rows)
		}
	}
	if len(dimensions) > 0 {
		s.requireValid(dimload.Verify(s.tb.Context(), s.conn, cfg, dimensions))
	}
	if facts := loadedFacts(cfg, args, after); program == "factload" && len(facts) > 0 {
		s.requireValid(factload.Verify(s.tb.Context(), s.conn, cfg, facts))
	}
	if s.queryValue("SELECT to_regclass('starload.runs') IS NOT NULL") == "t" {
		if lost := s.queryResult("SELECT * FROM starload.runs " +
			"WHERE rows_read <> loaded + unchanged + parked + rejected + (counts ->> 'filtered')::bigint"); len(lost.Rows) > 0 {
			s.Fatalf("counts do not reconcile: %s", formatRows(lost))
		}
	}
}

func loadedFacts(cfg *config.Config, args []string, now tableDump) []string {
	var all, named []string
	for _, fact := range cfg.Facts {
		if len(now.rowsOf(fact.Table)) > 0 {
			all = append(all, fact.Name)
		}
		if slices.Contains(args, fact.Name) {
			named = append(named, fact.Name)
		}
	}
	return slices.DeleteFunc(all, func(name string) bool { return named != nil && !slices.Contains(named, name) })
}

func (t tableDump) rowsOf(table string) []string {
	schema, name, _ := identifier.SplitTable(table) // config.Read has accepted it
	return t[strings.ToLower(cmp.Or(schema, "public")+"."+name)]
}

func (s *scenario) requireValid(results []run.Audit, err error) {
	s.Check(err)
	for _, result := range results {
		for _, finding := range result.Findings {
			s.Fatalf("after the load, %s has %d of %s: %s", result.Table, finding.Count, finding.Check, finding.Problem)
		}
	}
}

func (s *scenario) checkStableKeys(d config.Dimension, before, after []string) {
	now := s.membersBySurrogate(d, after)
	for surrogate, member := range s.membersBySurrogate(d, before) {
		if now[surrogate] != member {
			s.Fatalf("key %s of %s named %s, and now names %q", surrogate, d.Name, member, now[surrogate])
		}
	}
}

func (s *scenario) membersBySurrogate(d config.Dimension, rows []string) map[string]string {
	members := map[string]string{}
	for _, row := range rows {
		var columns map[string]json.RawMessage
		s.Check(json.Unmarshal([]byte(row), &columns))
		normalized := map[string]string{}
		for name, value := range columns {
			normalized[identifier.NormalizeName(name)] = string(value)
		}
		member := ""
		for _, name := range d.Key {
			member += normalized[identifier.NormalizeName(name)] + " "
		}
		if d.IgnoreCase {
			member = strings.ToLower(member)
		}
		members[normalized[identifier.NormalizeName(d.SurrogateName())]] = member
	}
	return members
}
