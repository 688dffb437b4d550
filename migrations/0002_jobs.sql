-- What operators do: migrating instances, retiring versions, and acting on many instances at once.

-- The version that the instance ran as the turn ended. An entry marks each migration, so every id can be resolved.
alter table history add column version integer not null default 1;
alter table history alter column version drop default;

-- Versions that start no instances, and that none can be migrated to. They change under the deployment lock.
create table retirements (
    process     text collate "C" not null,
    version     integer          not null,
    retired_at  timestamptz      not null,
    -- Who and why.
    attribution bytea            not null,
    primary key (process, version)
);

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
