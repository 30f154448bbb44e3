-- A publication refuses updates and deletes of a table that has neither a primary key nor a replica identity.
alter table starload.marks replica identity full;
alter table starload.change_log replica identity full;
alter table starload.moves replica identity full;
alter table starload.unresolved replica identity full;
alter table starload.rejected_rows replica identity full;
alter table starload.replaced_rows replica identity full;

alter table starload.files
    -- The digest of the decompressed bytes. Null for a file that is not compressed.
    add content_digest bytea,
    -- The file was skipped because the run had its content under another identity.
    add is_copy boolean not null default false;
create index on starload.files (target, as_of);

-- Null if all rows were written by a plain COPY.
alter table starload.run_log add write_paths text[];

-- These columns are null except in runs of the kind 'fact'.
alter table starload.run_log
    drop sample_limit,
    -- The bounds of the rows' event times, in microseconds since 1970.
    add earliest bigint,
    add latest bigint,
    -- The source columns that the row sketch covers, each as "name type".
    add sketch_columns text[],
    -- The sketch's row count and sampling levels. Null if it must be built from the stored rows.
    add sketch_rows bigint,
    add row_level smallint,
    add shape_level smallint,
    -- A hash of the file's unlisted columns: null if it has none, empty if it is unknown.
    add unlisted_hash bytea,
    -- The table's columns that the run filled. Null if they are all that the configuration lists.
    add filled_columns text[],
    -- Keyed facts apply in this order. A delivery that is read again keeps the position of its first run.
    add ordered_at timestamptz,
    add ordered_run bigint,
    -- 'replace' or 'append', if the delivery repeated another.
    add on_repeat text;

update starload.run_log r set
    earliest = coalesce((select earliest from starload.filters f where f.run = r.run), -9223372036854775807),
    latest = coalesce((select latest from starload.filters f where f.run = r.run), 9223372036854775807),
    sketch_columns = (select columns from starload.targets t where t.id = r.target),
    unlisted_hash = case when cardinality(ignored) > 0 then ''::bytea end,
    ordered_at = coalesce(as_of, started_at),
    ordered_run = run,
    on_repeat = case when content is not null and (counts ->> 'replaced')::bigint > 0 then 'replace' end
where kind = 'fact';
create index on starload.run_log (target, latest) where kind = 'fact';
create index on starload.run_log (target, ordered_at) where kind = 'fact';
drop index starload.run_log_target_regexp_replace_idx;
drop table starload.samples, starload.filters;

-- Version 1 recorded files of facts without a key under no as-of time, and their tables and queries not at all.
update starload.files f set as_of = case when f.path = r.source then r.as_of else f.as_of end, is_copy = f.path <> r.source
from starload.run_log r where r.run = f.run and r.kind = 'fact';
insert into starload.files (target, path, run, as_of, size, digest, stamp)
select target, source, run, as_of, 0, content, '' from starload.run_log r
where content is not null and not exists (select from starload.files f where (f.target, f.path, f.run) = (r.target, r.source, r.run));

create index on starload.parked_rows (removed_by) where removed_by is not null;

-- The row sketches of facts without a key, as package sketch encodes them.
-- Segment 0 has the shapes. The others have the row hashes in order, from first_hash to last_hash.
create table starload.sketch_segments (
    run        bigint not null,
    segment    integer not null,
    first_hash bigint not null,
    last_hash  bigint not null,
    entries    bytea not null,
    primary key (run, segment)
);
alter table starload.sketch_segments alter entries set storage external;

-- The fact keys that a run delivered but did not write. Without a row here, they are unknown.
create table starload.unchanged_keys (
    run         bigint primary key,
    key_columns text not null,
    keys        text[] not null
);
alter table starload.unchanged_keys alter keys set storage external;

-- Which member each surrogate key of a dimension names. A generation ends when the table is replaced.
create table starload.key_maps (
    target     integer primary key,
    generation integer not null,
    -- Facts of this run and later ones hold keys of this generation.
    first_run  bigint not null,
    last_key   bigint not null,
    -- The dimension's token, its files and the hash of the member of last_key, when the map was last updated.
    token      bigint not null,
    storage    text not null,
    -- Null after a write outside Starload.
    last_hash  integer
);
create table starload.key_map_pages (
    target     integer not null,
    generation integer not null,
    first_key  bigint not null,
    surrogates bigint[] not null,
    key_hashes integer[] not null,
    primary key (target, generation, first_key)
);
alter table starload.key_map_pages alter surrogates set storage external, alter key_hashes set storage external;
alter table starload.lookups add generation integer not null default 0;

create or replace view starload.runs as
select r.run, r.kind, t.name, t.table_name as "table", r.source, r.as_of,
       case when r.undone_at is null then 'loaded' else 'undone' end as status,
       r.started_at, r.seconds,
       (r.counts ->> 'read')::bigint as rows_read, (r.counts ->> 'loaded')::bigint as loaded,
       (r.counts ->> 'unchanged')::bigint as unchanged, (r.counts ->> 'parked')::bigint as parked,
       (r.counts ->> 'rejected')::bigint as rejected, r.counts,
       coalesce((r.counts ->> 'filtered')::bigint, 0) as filtered
from starload.run_log r join starload.targets t on t.id = r.target;

-- The undo data of runs up to this one may hold keys of a dimension that has since been replaced.
alter table starload.lookups add stale_through_run bigint;
