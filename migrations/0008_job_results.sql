-- The instances behind each count of a job, who stopped it, and what its migrations change.

-- Both are null for a job that an earlier release ran.
alter table jobs
    -- Who stopped it and why, if anyone has.
    add column stopped bytea,
    -- The notes of its migrations' plans, each with the number of instances that it concerns.
    add column notes   bytea;

-- Instances that have left `job_items` and `job_calls`. The rows go with their job.
create table job_results (
    job      uuid             not null,
    instance uuid             not null,
    -- succeeded, skipped or failed; for those that the job had not counted when it was stopped, waiting or pending.
    outcome  text collate "C" not null,
    detail   text,
    primary key (job, outcome, instance)
);
