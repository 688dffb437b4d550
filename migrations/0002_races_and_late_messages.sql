-- A key whose owner has given it up. A message for it is late, and is not held for whoever has the key next. A row
-- changes only under its key's lock.
create table ended_keys (
    key         uuid primary key,
    -- The instance that had it.
    instance    uuid        not null,
    ended_at    timestamptz not null,
    -- Under `remember`, no other instance may have the key before this time.
    taken_until timestamptz,
    -- When the message came that gave the key its next owner. Messages from before then are not for that one.
    reused_at   timestamptz,
    keep_until  timestamptz not null
);
create index on ended_keys (keep_until);

-- An alarm waits for the mail that its instance listens to, if that arrived before the alarm was due.
alter table mail
    -- A hash of the process and channel, or the id of the instance that an answer is for. Nil if that is not known,
    -- and null for mail that takes part in no race.
    add recipient  uuid                 default '00000000-0000-0000-0000-000000000000',
    -- When it was sent, or when its delay ends. Mail from before this column counts as older than any alarm.
    add arrived_at timestamptz not null default 'epoch';
update mail set arrived_at = due_at where due_at is not null;
alter table mail alter arrived_at set default now();
create index on mail (recipient, arrived_at);
