-- Retention.

-- One row. It is stored, and not a flag, so that a node which was started without it cannot delete what others keep.
create table retention (
    only_row boolean primary key default true check (only_row),
    policy   bytea not null
);

-- Instances whose history has grown by a good many steps since it was last compared with its limit.
create table long_histories (
    instance uuid primary key
);

create index on instances (process, updated_at) where status in ('completed', 'faulted', 'terminated');
-- For deleting. With the id as its bytes, no plan can mistake this index for the primary key.
create index on key_values (uuid_send(instance));
