-- Finding messages that nothing took, and instances by the end of their id.
--
-- `terms` has the likenesses of a message's keys and ids. No turn writes it: a search fills it in for the held messages
-- and dead letters that lack it, and it is cleared when a deployment may have changed the keys.

alter table parked add column terms text[];
create index on parked using gin (terms) with (fastupdate = off) where terms is not null;
create index on parked (seq) where terms is null and held_until is not null;

alter table messages add column terms text[];
create index on messages using gin (terms) with (fastupdate = off) where terms is not null;
create index on messages (seq) where terms is null and starts_with(queue, 'DLQ.');

-- The console shows the last four bytes of an id.
create index on instances (substring(uuid_send(id) from 13));
