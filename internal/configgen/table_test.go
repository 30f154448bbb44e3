package configgen_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/configgen"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
)

func newWarehouse(t *testing.T, sql string) *project {
	p, database := newProject(t), pgtest.Database(t)
	p.dial = func(ctx context.Context) (*pgx.Conn, error) { return pg.Dial(ctx, database, "test") }
	conn, err := p.dial(t.Context())
	p.requireNoError(err)
	p.requireNoError(errors.Join(conn.PgConn().Exec(t.Context(), sql).Close(), conn.Close(t.Context())))
	return p
}

func TestStarFromTables(t *testing.T) {
	p := newWarehouse(t, `create schema staging;
		create table staging."Contracts" (id serial primary key, "Holder Name" text, fee numeric(8,2), start_date date, end_date date);
		insert into staging."Contracts" values (1, 'Ada', 5, '2024-01-01', null), (2, 'Bo', 5, '2024-01-01', '2025-01-01');
		create view fact_claims as select 1 as contract_id, text '31/01/2025' as claimed_on, 2.5::float8 as amount`)
	d := p.generateDimension("staging.contracts")
	checkEqual(p, []string{p.cfg.Database, d.Name, d.Table, d.Source.Table}, []string{"", "contract", "dim_contract", "staging.contracts"})
	checkEqual(p, [][]string{d.Key, d.Type1, d.Type2}, [][]string{{"id"}, {"holder_name"}, {"fee", "start_date", "end_date"}})
	checkEqual(p, d.Types, nil)

	f := p.generateFact("fact_claims")
	checkEqual(p, []string{f.Table, f.EventTime, f.Source.DateOrder, f.Lookups[0].Key[0]},
		[]string{"fact_claims_2", "claimed_on", "dmy", "contract_id"})
	checkEqual(p, f.Types, texts{"claimed_on": "timestamptz"})

	for _, missing := range []string{"nothing", "nowhere.contracts", "a.b.c"} {
		if _, err := configgen.Fact(t.Context(), p.newRequest(missing)); !errors.Is(err, fault.ErrUsage) {
			t.Errorf("%s gives %v", missing, err)
		}
	}
}

var layouts = []struct {
	name, sql string
	expected  config.Dimension
}{
	{
		"integer dates and a NULL end",
		`create table dim_store (store_id int generated always as identity, code varchar(4), name text, manager text, started int,
			ended int);
		insert into dim_store (code, name, manager, started, ended) values
			('0001', 'Quay', 'Ada', 20240101, 20240301), ('0002', 'Mill', 'Bo', 20240101, null), ('0001', 'Quay', 'Cy', 20240301, null)`,
		config.Dimension{
			Name: "store", Table: "dim_store", Key: []string{"code"}, Type1: []string{"name"}, Type2: []string{"manager"},
			FirstVersion: config.FromObserved,
			Layout:       config.Layout{Surrogate: "store_id", ValidFrom: "started", ValidTo: "ended", OpenEnd: "null"},
		},
	},
	{
		"linked versions and audit flags",
		`create table "DimClient" ("ClientKey" int primary key, "LookupHash" bytea, "PreviousKey" int not null,
			"NextKey" int not null, "LatestKey" int not null,
			"ClientNo" text, "Town" text, "RunID" bigint, "RowStartDate" timestamp, "RowEndDate" timestamp, "WrittenAt" timestamp,
			"IsActive" int, "IsDeleted" int, "IsLogicallyDeleted" int, "IsCurrent" int, "IsInsert" int, "IsUpdate" int);
		insert into "DimClient" values
			(-1, null, 0, 0, 0, 'n/a', 'Not applicable', 0, '1900-01-01', '9999-01-01', now(), 1, 0, 0, 1, 1, 0),
			(-2, null, 0, 0, 0, 'n/a', 'Unknown', 0, '1900-01-01', '9999-01-01', now(), 1, 0, 0, 1, 1, 0),
			(1, 'a', 0, 2, 2, 'A', 'Leeds', 1, '2024-01-01', '2024-02-01', now(), 1, 0, 0, 0, 1, 0),
			(2, 'a', 1, 0, 2, 'A', 'York', 2, '2024-02-01', '9999-01-01', now(), 1, 0, 0, 1, 0, 1),
			(3, 'b', 0, 0, 3, 'B', 'York', 2, '2024-01-01', '2024-02-01', now(), 0, 0, 1, 0, 1, 0)`,
		config.Dimension{
			Name: "client", Table: "DimClient", Key: []string{"ClientNo"}, Type2: []string{"Town"}, FirstVersion: config.FromObserved,
			Layout: config.Layout{
				Surrogate: "ClientKey", LookupHash: "LookupHash", Previous: "PreviousKey", Next: "NextKey", Latest: "LatestKey",
				InsertRun: "RunID",
				ValidFrom: "RowStartDate", ValidTo: "RowEndDate", WrittenAt: "WrittenAt", Active: "IsActive", Deleted: "IsDeleted",
				LogicallyDeleted: "IsLogicallyDeleted", Current: "IsCurrent", IsInsert: "IsInsert", IsUpdate: "IsUpdate",
				OpenEnd: "9999-01-01", Unknown: "-2",
			},
		},
	},
	{
		"lineage columns, no ranges and no rows",
		`create table "DimPart" ("PartID" serial, "PartKey" text, "PartName" text, "InsertImportID" int, "UpdateImportID" int)`,
		config.Dimension{
			Name: "part", Table: `"DimPart"`, Key: []string{"PartKey"}, Type1: []string{"PartName"},
			Passthrough: map[string]config.Pass{"insertimportid": config.PassInsert, "updateimportid": config.PassUpdate},
			Layout:      config.Layout{Surrogate: "PartID"},
		},
	},
	{
		"a named sequence and a far-future end",
		`create schema hr; create sequence hr.staff_seq; create sequence hr.unit_seq;
		create table hr.staff_scd (staff_sk numeric, staff_id numeric, first_name text, last_name text, unit_id numeric,
			from_day date, to_day date);
		insert into hr.staff_scd values (1, 7, 'A', 'B', 1, '2024-01-01', '2024-02-01'), (2, 7, 'A', 'C', 2, '2024-02-01', '2400-01-01')`,
		config.Dimension{
			Name: "staff", Table: "hr.staff_scd", Key: []string{"staff_id"}, Type1: []string{"first_name"},
			Type2:        []string{"last_name", "unit_id"},
			FirstVersion: config.FromObserved,
			Layout: config.Layout{Surrogate: "staff_sk", ValidFrom: "from_day", ValidTo: "to_day", OpenEnd: "2400-01-01",
				Sequence: "hr.staff_seq"},
		},
	},
	{
		"inclusive ends and no current rows",
		`create table former_names (id serial, "current" text, former text, start_date date not null, end_date date not null);
		insert into former_names values (1, 'X', 'P', '1882-01-01', '1960-06-30'), (2, 'X', 'Q', '1960-07-01', '1971-01-01'),
			(3, 'Y', 'R', '1950-01-01', '1990-01-01')`,
		config.Dimension{
			Name: "former_name", Table: "former_names", Key: []string{"current"}, Type2: []string{"former"},
			FirstVersion: config.FromObserved, Beginning: "1882-01-01",
			Layout: config.Layout{Surrogate: "id", ValidFrom: "start_date", ValidTo: "end_date", End: config.Inclusive},
		},
	},
	{
		"a dbt snapshot",
		`create table orders_snapshot (id int, status text, updated_at timestamp, dbt_scd_id text, dbt_updated_at timestamp,
			dbt_valid_from timestamp, dbt_valid_to timestamp);
		insert into orders_snapshot values (1, 'new', '2024-01-01', 'a1', '2024-01-01', '2024-01-01', null),
			(2, 'new', '2024-01-02', 'b2', '2024-01-02', '2024-01-02', null)`,
		config.Dimension{
			Name: "order", Table: "orders_snapshot", Key: []string{"id"}, Type2: []string{"status"}, FirstVersion: config.FromObserved,
			Passthrough: map[string]config.Pass{"updated_at": config.PassAlways},
			Layout: config.Layout{Surrogate: "dbt_scd_id", ValidFrom: "dbt_valid_from", ValidTo: "dbt_valid_to",
				WrittenAt: "dbt_updated_at", OpenEnd: "null"},
		},
	},
	{
		"Pentaho",
		`create table d_product (product_tk bigserial, version int, date_from timestamp, date_to timestamp, sku text, colour text,
			active boolean);
		insert into d_product values (0, 1, null, null, null, null, null), (1, 1, '1900-01-01', '2024-05-05 10:00', 'a', 'red', true),
			(2, 2, '2024-05-05 10:00', '2199-12-31 23:59:59.999', 'a', 'blue', true)`,
		config.Dimension{
			Name: "product", Table: "d_product", Key: []string{"sku"}, Type2: []string{"colour", "active"},
			Layout: config.Layout{Surrogate: "product_tk", Version: "version", ValidFrom: "date_from", ValidTo: "date_to",
				OpenEnd: "2199-12-31 23:59:59.999", Unknown: "0"},
		},
	},
	{
		"a uuid, an indexed key, infinities and derived columns",
		`create table dim_bay (uid uuid primary key, city text, previous_city text, current_city text,
			loud text generated always as (upper(city)) stored,
			depot text, bay int, start_date date, valid_from timestamptz, valid_to timestamptz, active_flag char(1));
		create unique index on dim_bay (depot, bay) where active_flag = 'Y';
		insert into dim_bay values (gen_random_uuid(), 'York', null, 'York', default, 'N', 1, '2020-01-01', '-infinity', 'infinity', 'Y')`,
		config.Dimension{
			Name: "bay", Table: "dim_bay", Key: []string{"depot", "bay"}, Type2: []string{"city", "start_date"}, Beginning: "-infinity",
			Type3: texts{"previous_city": "city"}, Type6: texts{"current_city": "city"},
			Layout: config.Layout{Surrogate: "uid", ValidFrom: "valid_from", ValidTo: "valid_to", Current: "active_flag",
				OpenEnd: "infinity"},
		},
	},
	{
		"more rows than are sampled, with the open ones last",
		`create table dim_big as select n as big_sk, n % 201000 as big_id,
			case when n <= 201000 then date '2024-01-01' else '2024-02-01' end as valid_from,
			case when n <= 201000 then date '2024-01-31' else '2999-12-31' end as valid_to from generate_series(1, 202000) n`,
		config.Dimension{
			Name: "big", Table: "dim_big", Key: []string{"big_id"}, FirstVersion: config.FromObserved,
			Layout: config.Layout{Surrogate: "big_sk", ValidFrom: "valid_from", ValidTo: "valid_to", OpenEnd: "2999-12-31",
				End: config.Inclusive},
		},
	},
}

func TestExistingLayouts(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			p := newWarehouse(t, layout.sql)
			expected, err := config.Config{Dimensions: []config.Dimension{layout.expected}}.Resolve()
			p.requireNoError(err)
			checkEqual(p, p.generateDimension(layout.expected.Table), expected.Dimensions[0])
		})
	}
}
