-- Finding messages that nothing took, and instances by the end of their id or by a message that they took.
--
-- `terms` has the likenesses of a message's keys and ids. No turn writes it: a search fills it in for the held messages
-- and dead letters that lack it, and it is cleared when a deployment may have changed the keys.

alter table parked add column terms text[];
create index on parked using gin (terms) with (fastupdate = off) where terms is not null;
create index on parked (seq) where terms is null and held_until is not null;

alter table messages add column terms text[];
create index on messages using gin (terms) with (fastupdate = off) where terms is not null;
create index on messages (seq) where terms is null and starts_with(queue, 'DLQ.');

-- A row of history is written once, so an index costs least there. Further messages of a step are in `key_values`.
alter table history add column message uuid;
create index on history (message) where message is not null;

-- The console shows the last four bytes of an id. An instance whose first step has been trimmed has them in `key_values`.
create index on history (substring(uuid_send(instance) from 13)) where step = 1;
insert into key_values (value, instance)
select '#' || right(id::text, 8), id from instances where steps >= 100;
