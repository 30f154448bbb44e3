-- A table that Starload loads or looks up.
create table starload.targets (
    id          integer generated always as identity primary key,
    name        text not null,
    table_name  text not null,
    table_oid   oid not null,
    -- The table was made anew, and another target took this one's place.
    retired     boolean not null default false,
    -- The columns that deliveries have observed.
    columns     text[],
    -- Renewed by every write, so that a copy of the cluster that went its own way cannot pass for this one.
    token       bigint not null default 0,
    -- The fingerprint that the table has unless something else wrote to it.
    row_count   bigint,
    row_hash    bigint,
    -- The number of the last entry in moves.
    moves       bigint not null default 0
);
create unique index on starload.targets (table_name) where not retired;

create sequence starload.run_numbers;

create table starload.run_log (
    run            bigint primary key,
    target         integer not null references starload.targets,
    kind           text not null,
    source         text not null,
    as_of          timestamptz,
    started_at     timestamptz not null,
    seconds        double precision not null,
    counts         jsonb not null,
    strategies     jsonb,
    ignored        text[],
    undone_at      timestamptz,
    replaced_by    bigint,
    pruned         boolean not null default false,
    -- For a dimension: 'whole' observed every member, 'partial' only those it held.
    snapshot       text,
    first_key      bigint,
    last_key       bigint,
    columns_before text[],
    -- For a fact table: a hash of all rows, and the greatest hash up to which samples has them all.
    content        bytea,
    sample_limit   bigint
);
create index on starload.run_log (target, run);
create index on starload.run_log (target, content) where content is not null;
create index on starload.run_log (target, regexp_replace(source, '^.*/', '')) where content is not null;

-- What each run read. as_of is null unless it was stated.
create table starload.files (
    target  integer not null,
    path    text not null,
    run     bigint not null,
    as_of   timestamptz,
    size    bigint not null,
    digest  bytea not null,
    stamp   text not null,
    primary key (target, path, run)
);
create index on starload.files (target, digest);

-- Observations that the table and the snapshot times do not imply. Times are microseconds since 1970.
create table starload.marks (
    serial   bigint generated always as identity,
    target   integer not null,
    member   bytea not null,
    run      bigint not null,
    kind     smallint not null,
    at       bigint not null,
    sequence bytea
);
create index on starload.marks (target, member);

create table starload.change_log (
    run          bigint not null,
    member       text not null,
    reason       text not null,
    effective_at timestamptz not null,
    -- JSON objects, kept as text since they are written far more often than read.
    old_values   text,
    new_values   text
);
create index on starload.change_log using brin (run) with (autosummarize = on);

-- Dimension cells as they were before a run: rows of binary COPY fields, the surrogate key first.
create table starload.overwritten (
    run     bigint not null,
    part    integer not null,
    columns text[] not null,
    types   text[] not null,
    cells   bytea not null,
    primary key (run, part)
);
alter table starload.overwritten alter cells set storage external;

-- Time that versions lost, as big-endian (surrogate, from, to). Null says that anything may have moved.
create table starload.moves (
    target   integer not null,
    number   bigint not null,
    earliest bigint not null,
    lost     bytea
);
alter table starload.moves alter lost set storage external;
create index on starload.moves (target, number);

-- How far the stored facts of one lookup have followed their dimension.
create table starload.lookups (
    fact        integer not null,
    column_name text not null,
    dimension   integer not null,
    moves       bigint not null,
    -- Every fact is no later than latest, or is listed in beyond as big-endian (surrogate, time).
    latest      bigint not null,
    beyond      bytea not null,
    primary key (fact, column_name)
);

-- Members for which stored facts have the unknown member or NULL, and the span of those facts.
create table starload.unresolved (
    fact        integer not null,
    column_name text not null,
    member      bytea not null,
    earliest    bigint not null,
    latest      bigint not null
);
create index on starload.unresolved (fact, column_name);

-- The smallest row hashes of each fact delivery.
create table starload.samples (
    target integer not null,
    hash   bigint not null,
    run    bigint not null
);
create index on starload.samples (hash);
create index on starload.samples (run);

-- A Bloom filter of many more row hashes than samples has: all up to hash_limit. Times are microseconds since 1970.
create table starload.filters (
    run          bigint primary key,
    target       integer not null,
    sample_limit bigint not null,
    hash_limit   bigint not null,
    earliest     bigint not null,
    latest       bigint not null,
    blocks       bytea not null
);
alter table starload.filters alter blocks set storage external;
create index on starload.filters (target, sample_limit);

create table starload.rejected_rows (
    run         bigint not null,
    file        text not null,
    line        bigint not null,
    column_name text,
    value       text,
    cause       text not null,
    raw         bytea not null
);
create index on starload.rejected_rows (run);

create table starload.parked_rows (
    id         bigint generated always as identity primary key,
    target     integer not null,
    run        bigint not null,
    file       text not null,
    line       bigint not null,
    key        bytea,
    reason     text not null,
    cells      jsonb not null,
    -- The run that replaced the row; undoing it brings the row back.
    removed_by bigint
);
create index on starload.parked_rows (target, id) where removed_by is null;

-- Fact rows that a run replaced, each column as text.
create table starload.replaced_rows (
    run   bigint not null,
    cells jsonb not null
);
create index on starload.replaced_rows (run);

create view starload.runs as
select r.run, r.kind, t.name, t.table_name as "table", r.source, r.as_of,
       case when r.undone_at is null then 'loaded' else 'undone' end as status,
       r.started_at, r.seconds,
       (r.counts ->> 'read')::bigint as rows_read, (r.counts ->> 'loaded')::bigint as loaded,
       (r.counts ->> 'unchanged')::bigint as unchanged, (r.counts ->> 'parked')::bigint as parked,
       (r.counts ->> 'rejected')::bigint as rejected, r.counts
from starload.run_log r join starload.targets t on t.id = r.target;

create view starload.changes as
select c.run, t.name as dimension, c.member, c.reason, c.effective_at,
       c.old_values::jsonb as old_values, c.new_values::jsonb as new_values
from starload.change_log c join starload.run_log r using (run) join starload.targets t on t.id = r.target;

create view starload.rejects as
select x.run, t.name, x.file, x.line, x.column_name as "column", x.value, x.cause, x.raw
from starload.rejected_rows x join starload.run_log r using (run) join starload.targets t on t.id = r.target;

create view starload.parked as
select t.name as fact, p.run, p.file, p.line, p.reason, p.cells as "row"
from starload.parked_rows p join starload.targets t on t.id = p.target
where p.removed_by is null and not t.retired;
