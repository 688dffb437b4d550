------------------------------------------------------------------------------------------------------------------------
-- Settings
------------------------------------------------------------------------------------------------------------------------

-- Nodes cache the settings too. A change moves this number first, so changes take turns on its row.
alter table generations add column settings bigint not null default 0;

-- What expressions read as `$settings`.
create table settings (
    name        text collate "C" primary key,
    updated_at  timestamptz not null,
    -- Who and why.
    attribution bytea       not null,
    -- JSON text.
    value       bytea       not null
);

------------------------------------------------------------------------------------------------------------------------
-- Named endpoints. They live in each node's configuration; the database learns only which node can make which call.
------------------------------------------------------------------------------------------------------------------------

-- For a call that may be an endpoint's: the endpoint's name or a partner's URL, with `/` after it.
alter table calls add column route text collate "C";

-- The names and base URLs of its endpoints, written likewise. It has the calls whose route starts with one of them.
alter table nodes add column routes text[] not null default '{}';
