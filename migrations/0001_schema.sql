-- Everything Baton stores. All of it lives in the schema `baton`, and needs no superuser and no extension.
--
-- Busy tables have no foreign keys: rows that refer to each other are written by one transaction, under the locks that
-- engine/runtime/src/store/locks.rs describes. Blobs are MessagePack with named fields. Names sort by their bytes.

------------------------------------------------------------------------------------------------------------------------
-- Definitions
------------------------------------------------------------------------------------------------------------------------

-- One row. Nodes cache processes, the broker's set-up and the settings, and every transaction checks here that its
-- copies are current. A change of a setting moves its number first, so those take turns on this row.
create table generations (
    catalog  bigint not null,
    topology bigint not null,
    settings bigint not null
);
insert into generations values (0, 0, 0);

-- A version is stored as its source files, which each node compiles.
create table process_versions (
    process     text collate "C" not null,
    version     integer          not null,
    -- Of its files' content, to tell a redeployment that changes nothing.
    fingerprint bytea            not null,
    -- It is the newest, or has live instances, so messages are matched against it.
    active      boolean          not null,
    deployed_at timestamptz      not null,
    primary key (process, version)
);

create table version_files (
    process text collate "C" not null,
    version integer          not null,
    path    text             not null,
    digest  bytea            not null
);
create index on version_files (process, version);

create table files (
    digest  bytea primary key,
    content bytea not null
);

-- Versions that start no instances, and that none can be migrated to. They change under the deployment lock.
create table retirements (
    process     text collate "C" not null,
    version     integer          not null,
    retired_at  timestamptz      not null,
    -- Who and why.
    attribution bytea            not null,
    primary key (process, version)
);

-- What expressions read as `$settings`.
create table settings (
    name        text collate "C" primary key,
    updated_at  timestamptz not null,
    -- Who and why.
    attribution bytea       not null,
    -- JSON text.
    value       bytea       not null
);

-- One row. It is stored, and not a flag, so that a node which was started without it cannot delete what others keep.
create table retention (
    only_row boolean primary key default true check (only_row),
    policy   bytea not null
);

------------------------------------------------------------------------------------------------------------------------
-- Instances
------------------------------------------------------------------------------------------------------------------------

create table instances (
    -- Ordered by the time of the start.
    id         uuid primary key,
    started_at timestamptz      not null,
    updated_at timestamptz      not null,
    -- The earliest timer or, when busy, the time at which it joined the line for more work.
    wake_at    timestamptz,
    version    integer          not null,
    -- How many history rows it has.
    steps      integer          not null,
    -- 0: no message is parked under its keys. 1: some may be, but it accepts none. 2: it has yet to be offered some.
    inbox      smallint         not null,
    busy       boolean          not null,
    -- The key that keeps other instances from starting while this one lives.
    gate       uuid,
    -- The instance whose call started it.
    parent     uuid,
    process    text collate "C" not null,
    status     text collate "C" not null,
    -- Where it stands, in few enough forms to count and index by: see engine/runtime/src/insight/spot.rs.
    spot       text collate "C" not null,
    -- The activities at which it waits or has failed, end to end: four bytes of id, then eight of since when.
    stays      bytea            not null,
    -- The digests, end to end, of the large values that the state refers to.
    large      bytea            not null,
    state      bytea            not null
);
-- For lists. With the id as its bytes, no plan can mistake this index for the primary key, or that for this.
create index on instances (process, status, version, spot, uuid_send(id));
create index on instances (parent, uuid_send(id)) where parent is not null;
create index on instances (busy, wake_at) where wake_at is not null;
-- For retention.
create index on instances (process, updated_at) where status in ('completed', 'faulted', 'terminated');

-- Written once, so that a step does not rewrite a big variable that it left alone.
create table large_values (
    instance     uuid    not null,
    digest       bytea   not null,
    -- History refers to it, so it outlives its place in the state.
    in_history   boolean not null,
    content_type bytea,
    bytes        bytea   not null,
    primary key (instance, digest)
);

-- One row for each turn in which an instance did something.
create table history (
    instance uuid        not null,
    at       timestamptz not null,
    step     integer     not null,
    -- The version that the instance ran as the turn ended. An entry marks each migration, so every id can be resolved.
    version  integer     not null,
    -- The digests of the large values that the entries refer to.
    large    bytea       not null,
    entries  bytea       not null,
    primary key (instance, step)
);

-- Instances whose history has grown by a good many steps since it was last compared with its limit.
create table long_histories (
    instance uuid primary key
);

-- The results that a running activity has gathered. Each chunk is written once, read when the activity ends, and then
-- deleted. The instance's row lock guards them.
create table chunks (
    instance uuid    not null,
    -- Which run of which activity.
    pile     bigint  not null,
    number   integer not null,
    content  bytea   not null,
    primary key (instance, pile, number)
);

------------------------------------------------------------------------------------------------------------------------
-- Correlation. A key is a hash of process, correlation set and value.
------------------------------------------------------------------------------------------------------------------------

create table key_owners (
    key      uuid primary key,
    instance uuid not null
);

-- Every part of every key that an instance has had, for searching. Values that look alike sort together.
create table key_values (
    value    text collate "C" not null,
    instance uuid             not null,
    primary key (value, instance)
);
-- For deleting. With the id as its bytes, no plan can mistake this index for the primary key.
create index on key_values (uuid_send(instance));

-- Waits that no key constrains, such as a receive with only a selector. Their key stands for the whole channel.
create table listeners (
    key      uuid   not null,
    seq      bigint generated always as identity,
    instance uuid   not null,
    selector bytea,
    primary key (key, seq)
);
create index on listeners (instance);

-- Messages that a process has been given and no instance has taken. While a live instance owns one of its keys, a
-- message is in that instance's inbox; otherwise it is held.
create sequence parked_seq cache 1;
create table parked (
    seq        bigint primary key,
    parked_at  timestamptz not null,
    -- When it becomes a dead letter if it is still held.
    held_until timestamptz,
    -- The earlier of that and its own expiry.
    review_at  timestamptz,
    -- The process that it was sent to, or else the queue that it came from.
    process    text collate "C",
    queue      text collate "C",
    -- Its keys, end to end.
    keys       bytea       not null,
    address    bytea       not null,
    head       bytea       not null,
    body       bytea       not null
);
create index on parked (review_at) where review_at is not null;
-- Newest first. Negated, so that no plan can mistake it for the primary key.
create index on parked ((-seq)) where held_until is not null;
-- A file reader counts its queue's records that wait for an instance.
create index on parked (queue) where queue is not null;

create table parked_keys (
    key     uuid   not null,
    seq     bigint not null,
    -- A hash of the channel, so that an instance reads only the messages that it might be waiting for.
    channel bigint not null,
    primary key (key, seq) include (channel)
);

-- How far the sequence of each correlation key has got. Only the key's owner reads or writes it, and it outlives that
-- instance.
create table positions (
    key        uuid primary key,
    keep_until timestamptz not null,
    position   bytea       not null
);
create index on positions (keep_until);

------------------------------------------------------------------------------------------------------------------------
-- Work in transit
------------------------------------------------------------------------------------------------------------------------

-- Input for processes that came from inside Baton: topic messages, calls between processes, and their answers.
create table mail (
    seq     bigint generated always as identity (cache 1) primary key,
    due_at  timestamptz,
    content bytea not null
);
create index on mail (seq) where due_at is null;
create index on mail (due_at, seq) where due_at is not null;

-- HTTP calls that have been decided on and have no result yet.
create table calls (
    instance uuid    not null,
    serial   bigint  not null,
    attempt  integer not null,
    seq      bigint generated always as identity,
    -- Who is making it. If that node dies, another makes it again.
    node     uuid,
    host     text collate "C" not null,
    -- For a call that may be an endpoint's: the endpoint's name or a partner's URL, with `/` after it.
    route    text collate "C",
    request  bytea   not null,
    primary key (instance, serial, attempt)
);
create index on calls (seq) where node is null;

-- Requests that were not answered in the turn that accepted them, or that have an idempotency key.
create table replies (
    message    uuid primary key,
    instance   uuid,
    -- The token that sent the request, which may therefore fetch the reply.
    sender     text collate "C",
    -- Both are null until the process replies.
    expires_at timestamptz,
    response   bytea
);
create index on replies (expires_at) where expires_at is not null;

create table idempotency (
    key        uuid primary key,
    expires_at timestamptz not null,
    result     bytea       not null
);
create index on idempotency (expires_at);

------------------------------------------------------------------------------------------------------------------------
-- The broker. A queue needs no row of its own. Temporary queues' names start with `*`, which no other name can.
------------------------------------------------------------------------------------------------------------------------

-- A message is ready (not hidden), delayed (hidden), or leased (hidden and leased).
create table messages (
    -- Drawn in the order of writing, not of committing, so readers take the lowest visible and remember no position.
    seq          bigint generated always as identity (cache 1),
    hidden_until timestamptz,
    expires_at   timestamptz,
    -- With seq, this is the receipt: an earlier delivery's no longer matches.
    deliveries   integer          not null default 0,
    -- 9 less the priority, so that one ascending index gives the order of delivery.
    rank         smallint         not null,
    leased       boolean          not null default false,
    -- It is leased from an ordered queue, or awaits redelivery there, so the rest of its group must wait.
    blocking     boolean          not null default false,
    -- The selectors of the processes on this queue passed it over, and left it for other consumers.
    declined     boolean          not null default false,
    -- The session whose end also ends the lease.
    holder       uuid,
    group_key    uuid,
    queue        text collate "C" not null,
    head         bytea            not null,
    body         bytea            not null,
    primary key (queue, seq)
);
create index on messages (queue, declined, rank, seq) where hidden_until is null;
create index on messages (hidden_until) where hidden_until is not null;
create index on messages (expires_at) where expires_at is not null and not leased;
create index on messages (queue) where blocking;

create table queue_policies (
    queue      text collate "C" primary key,
    policy     bytea not null,
    -- Under a rate limit, the earliest time for the next delivery.
    next_at    timestamptz
);

-- A subscription copies a topic's messages into the queue of its name.
create table subscriptions (
    queue    text collate "C" primary key,
    topic    text not null,
    selector bytea
);

-- Messages that have left a queue whose policy asks for a journal.
create table journal (
    seq        bigint generated always as identity,
    at         timestamptz      not null,
    keep_until timestamptz      not null,
    expired    boolean          not null,
    queue      text collate "C" not null,
    head       bytea            not null,
    body       bytea            not null,
    primary key (queue, seq)
);
create index on journal (keep_until);

------------------------------------------------------------------------------------------------------------------------
-- Schedules and files
------------------------------------------------------------------------------------------------------------------------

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

------------------------------------------------------------------------------------------------------------------------
-- Operators' jobs
------------------------------------------------------------------------------------------------------------------------

-- One command for many instances. A node works on a job while it has this row locked, and commits a batch of instances
-- together with the removal of their items and the new counts.
create table jobs (
    -- Ordered by the time of creation.
    id         uuid primary key,
    created_at timestamptz      not null,
    updated_at timestamptz      not null,
    total      bigint           not null,
    succeeded  bigint           not null default 0,
    skipped    bigint           not null default 0,
    failed     bigint           not null default 0,
    -- running, completed or cancelled.
    status     text collate "C" not null,
    -- The command, who gave it and why, and how the instances were chosen.
    spec       bytea            not null,
    -- The first few, each with its cause.
    failures   bytea            not null
);
create index on jobs (updated_at) where status = 'running';

-- The instances that a running job has yet to act on, in their order from 1.
create table job_items (
    job      uuid   not null,
    position bigint not null,
    instance uuid   not null,
    primary key (job, position)
);

------------------------------------------------------------------------------------------------------------------------
-- Bridges to other brokers. They are defined in nodes' configuration files; the ids that they have seen are rows of
-- `idempotency`.
------------------------------------------------------------------------------------------------------------------------

-- One row. It tells this installation's marks on a message from those of any other.
create table site (
    id uuid not null
);
insert into site values (gen_random_uuid());

-- A route is worked by one session at a time, which keeps it in order. Whatever moves its messages locks its row first.
create table bridge_routes (
    bridge       text collate "C" not null,
    route        text collate "C" not null,
    -- Null while any node may take it.
    session      uuid,
    node         uuid             not null,
    -- What its latest holder said of it, and when.
    report       bytea            not null,
    reported_at  timestamptz      not null,
    error        text,
    error_at     timestamptz,
    forwarded    bigint           not null default 0,
    duplicates   bigint           not null default 0,
    echoes       bigint           not null default 0,
    dead_letters bigint           not null default 0,
    primary key (bridge, route)
);

------------------------------------------------------------------------------------------------------------------------
-- Who may use the server. Neither a token nor a session's cookie is stored: only its SHA-256 hash.
------------------------------------------------------------------------------------------------------------------------

-- One row. Nodes keep all tokens and sessions in memory, and look here about once a second for a change.
create table access (
    -- Rises with each change to `tokens` or `token_sessions`. Updating it first puts those changes in line.
    generation bigint not null,
    -- Signs the addresses at which calls wait for replies, so that nobody can make one up from an instance's id.
    seal       bytea  not null
);
insert into access values (0, uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- A revoked token stays, so that a server whose last token was revoked is not taken for one that never had any.
create table tokens (
    hash       bytea primary key,
    name       text collate "C" not null,
    -- viewer, sender, operator or admin.
    role       text             not null,
    -- The names that it is limited to. Empty for all.
    patterns   text[]           not null,
    created_at timestamptz      not null,
    revoked_at timestamptz
);
create unique index on tokens (name) where revoked_at is null;

-- Browsers that have signed in with a token.
create table token_sessions (
    hash       bytea primary key,
    token      bytea       not null references tokens,
    expires_at timestamptz not null
);

------------------------------------------------------------------------------------------------------------------------
-- Nodes, and what vanishes with them
------------------------------------------------------------------------------------------------------------------------

create table nodes (
    id      uuid primary key,
    seen_at timestamptz not null,
    -- A client of it is following changes, so other nodes announce theirs.
    watched boolean     not null,
    -- The names and base URLs of its endpoints. It has the calls whose route starts with one of them.
    routes  text[]      not null default '{}',
    -- Its address, its release and its consumers, once it has told them.
    profile bytea
);

-- A client's connection.
create table sessions (
    id   uuid primary key,
    node uuid not null
);

create table temporary_queues (
    queue   text collate "C" primary key,
    session uuid not null
);
create index on temporary_queues (session);

-- PostgreSQL empties an unlogged table when it recovers from a crash, after which it may reuse transaction ids. The
-- token shows whether that has happened since a commit whose answer was lost.
create unlogged table epoch (
    only_row boolean primary key default true check (only_row),
    token    uuid not null default gen_random_uuid()
);

------------------------------------------------------------------------------------------------------------------------
-- Counters. Transactions append deltas, so that they share no row, and housekeeping folds those into the totals.
------------------------------------------------------------------------------------------------------------------------

create table counter_totals (
    kind    text collate "C" not null,
    name    text collate "C" not null,
    -- Of a process; 0 for anything else.
    version integer          not null,
    counter text collate "C" not null,
    -- Where the counted instances stand; empty for anything else.
    spot    text collate "C" not null,
    amount  bigint           not null,
    primary key (kind, name, version, counter, spot)
) with (fillfactor = 50);

create table counter_deltas (like counter_totals);

-- Summed, these are exact in any snapshot.
create view counters as
select * from counter_totals
union all
select * from counter_deltas;

-- Statistics over time. A node gathers them in memory and overwrites its own rows, so a crash loses its last second.
create table samples (
    -- The start of the interval, and its length in seconds.
    at      timestamptz      not null,
    step    integer          not null,
    node    uuid             not null,
    subject text collate "C" not null,
    figures bytea            not null,
    primary key (subject, step, at, node)
) with (fillfactor = 70);
-- For forgetting. No plan can mistake an expression for the primary key.
create index on samples ((-step), (at at time zone 'UTC'));
