-- Schedules and files.

-- A tick is sent by the transaction that moves next_at past it.
create table schedules (
    name       text collate "C" primary key,
    -- The process that declares it, unless it was made through the API.
    process    text collate "C",
    -- Null while it is paused.
    next_at    timestamptz,
    last_at    timestamptz,
    fired      bigint  not null,
    skipped    bigint  not null,
    paused     boolean not null,
    -- Its plan, its target, and the plan as the process declares it.
    definition bytea   not null
);
create index on schedules (next_at) where next_at is not null;
create index on schedules (process) where process is not null;

-- A file that a `directory` source has claimed, by moving it into a folder named after this id.
create table file_reads (
    id       uuid primary key,
    -- Who is reading it. If that node dies, another that sees the file goes on.
    node     uuid,
    -- The checkpoint: how many records, good or bad, have been stored. It moves in the transaction that stores them.
    records  bigint not null default 0,
    -- The row outlives the reading for a while, so that a node with a stale view of the folder does not start again.
    ended_at timestamptz,
    failure  bytea,
    -- How it is cut into records. A deployment does not change that halfway.
    layout   bytea  not null
);
create index on file_reads (ended_at) where ended_at is not null;

-- A reader counts its queue's records that wait for an instance.
create index on parked (queue) where queue is not null;

-- `write` activities that have been decided on and have no result yet.
create table file_writes (
    seq     bigint generated always as identity (cache 1) primary key,
    -- Null until the write is prepared. Then where in the file an append goes, or 0 once a new file waits to be renamed.
    mark    bigint,
    -- Who prepared it. Only if that node dies does another carry it out.
    node    uuid,
    path    text collate "C" not null,
    request bytea not null
);
create index on file_writes (seq) where mark is not null;
