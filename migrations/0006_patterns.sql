-- What `aggregate`, `forEach` and `resequence` keep outside an instance's state.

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

-- How far the sequence of each correlation key has got. Only the key's owner reads or writes it, and it outlives that
-- instance.
create table positions (
    key        uuid primary key,
    keep_until timestamptz not null,
    position   bytea       not null
);
create index on positions (keep_until);
