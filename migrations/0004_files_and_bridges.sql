-- The name of a route's durable subscription on its peer, unless the configuration gives one. A new route's ends in a
-- part of the site's id, so that installations with the same configuration do not take each other's messages. It never
-- changes, since the peer keeps the backlog under it.
alter table bridge_routes add column subscription text;
update bridge_routes set subscription = 'baton.' || bridge || '.' || route;
alter table bridge_routes alter column subscription set not null;

-- The instance and the call that wait for a write. The request has them too, and this is read if that is damaged.
alter table file_writes add column caller bytea;
comment on column file_writes.node is
    'Who has claimed it. Only if that node dies does another prepare it or carry it out.';
comment on column file_writes.mark is
    'Null until the write is prepared. Then where in the file an append goes, or a number that leads to its draft.';
