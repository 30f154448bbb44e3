package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Slim containers and Windows have no zone files.

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
)

// Resolve returns a validated deep copy with the defaults filled in, other than
// a [Layout]'s column names and [Lookup.OnMiss], which depend on the tables.
// Every reference to a column or dimension is rewritten to the spelling in which
// it is listed, so == and plain map indexing work on the result. Resolving that
// again changes nothing. The error lists every problem and matches [fault.ErrUsage].
func (c Config) Resolve() (*Config, error) { return c.resolve(errorScope{list: new(problemList)}) }

func (c Config) resolve(scope errorScope) (*Config, error) {
	c.Warnings = slices.Clone(c.Warnings)
	if !c.hasDefaults {
		c.Warnings = c.listIneffectiveSettings(scope)
		c.hasDefaults = true
	}
	c.resolveZone(scope)
	c.resolveDirs(scope)
	c.Memory = cmp.Or(c.Memory, humanize.GByte)
	if c.Memory < 0 {
		scope.addProblem("memory", "must not be negative")
	}
	tables := tableOwners{}
	c.Dimensions = slices.Clone(c.Dimensions)
	for i := range c.Dimensions {
		d := &c.Dimensions[i]
		entry := scope.enterEntry("dimension", d.Name, i)
		checkEntryName(entry, d.Name, listDimensionNames(c.Dimensions[:i]))
		d.resolve(entry)
		tables.registerTable(entry, fmt.Sprintf("dimension %q", d.Name), d.Table, d.Source)
	}
	c.Facts = slices.Clone(c.Facts)
	for i := range c.Facts {
		f := &c.Facts[i]
		entry := scope.enterEntry("fact", f.Name, i)
		checkEntryName(entry, f.Name, listFactNames(c.Facts[:i]))
		f.resolve(entry, &c)
		tables.registerTable(entry, fmt.Sprintf("fact %q", f.Name), f.Table, f.Source)
	}
	if err := scope.list.joinErrors(); err != nil {
		return nil, err
	}
	return &c, nil
}

func (c *Config) resolveZone(scope errorScope) {
	if c.Timezone == "" || strings.EqualFold(c.Timezone, "UTC") {
		c.Timezone = "UTC"
	}
	// "Local" is Go's name for the machine's zone, which would make loads differ between machines.
	if _, err := time.LoadLocation(c.Timezone); err != nil || c.Timezone == "Local" || c.Timezone == "localtime" {
		scope.addProblem("timezone", `%q is not a time zone; write an IANA name, such as "Europe/Berlin" or "UTC"`, c.Timezone)
	}
}

func (c *Config) resolveDirs(scope errorScope) {
	dir, err := filepath.Abs(c.Dir)
	scope.addIfError("directory", err)
	c.Dir = dir
	if c.CacheDir == "" {
		// Without a cache directory, loads only take longer.
		if base, err := os.UserCacheDir(); err == nil {
			c.CacheDir = filepath.Join(base, "starload")
		}
	} else if !filepath.IsAbs(c.CacheDir) {
		c.CacheDir = filepath.Join(c.Dir, c.CacheDir)
	}
}

// Zone returns the zone of times and dates that have none. It is UTC for a Timezone that [Config.Resolve] would refuse.
func (c *Config) Zone() *time.Location {
	zone, err := time.LoadLocation(c.Timezone)
	if err != nil {
		return time.UTC
	}
	return zone
}

// Dimension finds a dimension by name, ignoring case.
func (c *Config) Dimension(name string) (*Dimension, error) {
	return findEntry("dimension", name, listDimensionNames(c.Dimensions), c.Dimensions)
}

// Fact finds a fact by name, ignoring case.
func (c *Config) Fact(name string) (*Fact, error) {
	return findEntry("fact", name, listFactNames(c.Facts), c.Facts)
}

func findEntry[E any](kind, name string, names []string, entries []E) (*E, error) {
	i := indexIgnoringCase(names, name)
	if i < 0 {
		return nil, fault.Usage(fmt.Errorf("no %s is named %q; %s", kind, name, formatSuggestion(name, names)))
	}
	return &entries[i], nil
}

func indexIgnoringCase(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func listDimensionNames(dimensions []Dimension) (names []string) {
	for _, d := range dimensions {
		names = append(names, d.Name)
	}
	return names
}

func listFactNames(facts []Fact) (names []string) {
	for _, f := range facts {
		names = append(names, f.Name)
	}
	return names
}

func checkEntryName(scope errorScope, name string, earlier []string) {
	switch {
	case name == "":
		scope.addProblem("name", `is missing; add name = "..."`)
	case indexIgnoringCase(earlier, name) >= 0:
		scope.addProblem("name", "is used twice; give each entry its own name")
	default:
		scope.addIfError("name", identifier.CheckName(name))
	}
}

// tableName identifies a table as far as that is possible without the database.
type tableName struct{ schema, table string }

func normalizeTableName(name string) (tableName, error) {
	schema, table, err := identifier.SplitTable(name)
	return tableName{strings.ToLower(cmp.Or(schema, "public")), strings.ToLower(table)}, err
}

// tableOwners maps each table to the entry that describes it.
type tableOwners map[tableName]string

// registerTable records owner's table, and reports if it is invalid, has another owner, or is its own source.
func (owners tableOwners) registerTable(scope errorScope, owner, table string, source Source) {
	name, err := normalizeTableName(table)
	if err != nil {
		scope.addIfError("table", err)
		return
	}
	if name.schema == "starload" {
		scope.addProblem("table", `the schema "starload" is Starload's own; choose another`)
	}
	if other, isTaken := owners[name]; isTaken && other != owner {
		scope.addProblem("table", "%q is also the table of %s; give each entry its own table", table, other)
	}
	owners[name] = owner
	if from, _ := normalizeTableName(source.Table); from == name && source.Database == "" {
		scope.addProblem("source.table", "%q is the table being loaded; name the table that the rows come from", source.Table)
	}
}
