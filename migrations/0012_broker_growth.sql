-- What keeps the broker's work from growing with the number of subscriptions, of leases, or of a group's messages.

-- One row. A change of a policy or a subscription moves it last, so those take turns on this row. It is apart from
-- `generations`, which a deployment keeps locked.
create table topology (
    generation bigint not null
);
alter table topology replica identity full;
insert into topology select topology from generations;
alter table generations drop column topology;

-- The latest few thousand generations. A node whose own is still here reads only the queues that have changed since.
create table topology_changes (
    generation bigint primary key,
    -- A restore, or a failover that loses commits, draws the numbers again. This tells the two apart.
    token      uuid   not null default gen_random_uuid(),
    queues     text[] not null
);
insert into topology_changes (generation, queues) select generation, '{}' from topology;

-- A session that ends finds its leases without reading those of all others.
drop index messages_hidden_until_idx;
create index on messages (hidden_until, holder) where hidden_until is not null;

-- The first ready message of each group, however many wait behind it.
create index on messages (queue, group_key, rank, seq) where hidden_until is null and group_key is not null;
