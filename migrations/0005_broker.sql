-- Client ids, requests with an idempotency key, and the order of groups.

-- The `client-id` of each connection that has one, as a hash. It is free again when the session ends.
create table client_ids (
    key     uuid primary key,
    session uuid not null references sessions on delete cascade
);
create index on client_ids (session);

-- Requests with an idempotency key, other than those that send a message, which are rows of `idempotency`. The
-- transaction that carries a request out writes its row, under the key's lock, and the answer is added afterwards.
create table requests (
    key         uuid primary key,
    -- A hash of what was asked, to tell a repeat from another request with the same key.
    fingerprint uuid        not null,
    -- The try that took effect, and the node that ran it.
    attempt     uuid        not null,
    node        uuid        not null,
    expires_at  timestamptz not null,
    -- How far work that takes many transactions has got. Any try may go on from there.
    progress    bytea,
    -- Null until the try has ended. An answer that holds a secret is encrypted with the caller's token.
    result      bytea
);
create index on requests (expires_at);

-- A queue without a policy keeps its groups in order, so messages that are in flight hold theirs back.
update messages set blocking = true where hidden_until is not null and leased and group_key is not null;
