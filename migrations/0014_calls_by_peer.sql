-- A dispatcher reads the waiting calls peer by peer, so that one peer's backlog does not stand before another's call.
create index on outbox (kind, peer, seq) where holder is null;
