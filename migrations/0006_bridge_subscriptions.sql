-- The name of a route's durable subscription on its peer, unless the configuration gives one. A new route's ends in a
-- part of the site's id, so that installations with the same configuration do not take each other's messages. It never
-- changes, since the peer keeps the backlog under it.
alter table bridge_routes add column subscription text;
update bridge_routes set subscription = 'baton.' || bridge || '.' || route;
alter table bridge_routes alter column subscription set not null;
