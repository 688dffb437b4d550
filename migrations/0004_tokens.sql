-- Who may use the server. Neither a token nor a session's cookie is stored: only its SHA-256 hash.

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

-- The token that sent the request, which may therefore fetch the reply.
alter table replies add column sender text collate "C";
