-- Who deployed a version, and the retries whose outcome a job waits for.

-- False if a server found the files at its start, or while it watched them. Those never undo a client's deployment.
alter table process_versions add column from_client boolean not null default true;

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
