------------------------------------------------------------------------------------------------------------------------
-- Bridges to other brokers. They are defined in nodes' configuration files; the ids that they have seen are rows of
-- `idempotency`.
------------------------------------------------------------------------------------------------------------------------

-- One row. It tells this installation's marks on a message from those of any other.
create table site (
    id uuid not null
);
insert into site values (gen_random_uuid());

-- A route is worked by one session at a time, which keeps it in order. Whatever moves its messages locks its row first.
create table bridge_routes (
    bridge       text collate "C" not null,
    route        text collate "C" not null,
    -- Null while any node may take it.
    session      uuid,
    node         uuid             not null,
    -- What its latest holder said of it, and when.
    report       bytea            not null,
    reported_at  timestamptz      not null,
    error        text,
    error_at     timestamptz,
    forwarded    bigint           not null default 0,
    duplicates   bigint           not null default 0,
    echoes       bigint           not null default 0,
    dead_letters bigint           not null default 0,
    primary key (bridge, route)
);
