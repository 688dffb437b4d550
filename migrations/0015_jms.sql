-- The consumers that other nodes must know of: exclusive ones, and those of named subscriptions.
create table consumers (
    id        uuid primary key,
    -- Of a queue's exclusive consumers, the one with the lowest number gets the messages.
    number    bigint generated always as identity,
    session   uuid             not null references sessions on delete cascade,
    exclusive boolean          not null,
    -- The subscription may have no other consumer.
    alone     boolean          not null,
    -- A hash of the name of a shared subscription that ends with its last consumer.
    shared_as uuid,
    queue     text collate "C" not null
);
create index on consumers (queue);
create index on consumers (session);
create index on consumers (shared_as) where shared_as is not null;

-- The connected consumer that gets each group's messages. A row is written under the queue's lock.
create table group_owners (
    group_key  uuid             not null,
    consumer   uuid             not null,
    -- A hash of its selector. Consumers with another pay no heed to the row, since they may want what this one leaves.
    selector   uuid             not null,
    session    uuid             not null references sessions on delete cascade,
    -- A whole hour, so that few writes change it.
    expires_at timestamptz      not null,
    queue      text collate "C" not null,
    primary key (queue, group_key)
);
create index on group_owners (session, consumer);
create index on group_owners (expires_at);

-- The number of the last stored message of each producer that may repeat a send after a failover.
create table producers (
    key        uuid primary key,
    sequence   bigint      not null,
    -- A whole hour, so that few writes change it.
    expires_at timestamptz not null
) with (fillfactor = 70);
create index on producers (expires_at);

-- Temporary queues and topics whose names their clients chose, and by which everybody knows them.
create table temporary_names (
    destination text collate "C" primary key,
    session     uuid not null references sessions on delete cascade,
    -- The name of the token that made it.
    creator     text
);
create index on temporary_names (session);
