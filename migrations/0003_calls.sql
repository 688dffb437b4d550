-- What lets an `invoke` find its request again, to withdraw it or to keep from sending it twice.
--
-- `call` is the key of the `invoke` whose request a row holds. It is null in all other rows, which the indexes leave out.

alter table messages
    add column call      uuid,
    -- Its call ended while it was leased, so it is dropped if it comes back.
    add column withdrawn boolean not null default false;
create index on messages (call) where call is not null;

alter table mail add column call uuid;
create index on mail (call) where call is not null;

alter table parked add column call uuid;
create index on parked (call) where call is not null;

alter table file_writes add column call uuid;
create index on file_writes (call) where call is not null;

-- Instances that a call has started, until they reply. They are terminated if the call ends first. The instance's row
-- lock guards its row here.
create table callees (
    call     uuid not null,
    instance uuid not null,
    primary key (call, instance)
);

-- How often a node has taken the call in hand. From the second time on, the partner may have had the request already.
alter table calls add column claims integer not null default 0;
