-- Who deployed a version, its shape, what is kept while it cannot run, and the retries whose outcome a job waits for.

-- False if a server found the files at its start, or while it watched them. Those never undo a client's deployment.
alter table process_versions add column from_client boolean not null default true;

-- Both are null until a version that was stored without them has been compiled.
alter table process_versions
    -- The digest of how its activities, variables and the rest are numbered: see engine/model/src/process/shape.rs.
    add column shape  bytea,
    -- The channels and selectors on which it takes messages, for when it does not compile.
    add column inputs bytea;

-- Processes whose work has been put aside, because a node could not run one of their versions. A node that can releases
-- the work and deletes the row, under the deployment lock.
create table waiting_processes (
    process text collate "C" primary key
);

-- When their instances were due. Meanwhile `instances.wake_at` is null, so that no other process's timers wait.
create table deferred_wakes (
    process  text collate "C" not null,
    instance uuid             not null,
    wake_at  timestamptz      not null,
    primary key (process, instance)
);

-- Their mail keeps its place, with the process here and a `due_at` that never comes.
alter table mail add column waits_for text collate "C";
create index on mail (waits_for) where waits_for is not null;

-- How many rows of `job_calls` the job has.
alter table jobs add column awaited bigint not null default 0;

-- Instances that a job has retried, and whose call has no outcome yet. The lock on the job's row guards them.
create table job_calls (
    job      uuid  not null,
    instance uuid  not null,
    -- The instance's stay at the call, as in `instances.stays`. It lasts until the call has ended.
    stay     bytea not null,
    primary key (job, instance)
);
