-- What every connector shares: one table of calls to make, and one of sources' work.
--
-- In both, a row is leased to the session in its `holder`. Whatever changes the row checks that it still is, and the
-- lease ends with the session, which another node ends if the session's node falls silent.

-- Calls that a turn has decided on, and whose result no turn has taken.
create table outbox (
    instance uuid    not null,
    serial   bigint  not null,
    attempt  integer not null,
    seq      bigint generated always as identity (cache 1),
    holder   uuid references sessions on delete set null,
    -- How often it has been leased. From the second time on, the peer may have had the request already.
    claims   integer not null default 0,
    -- What its connector stored before acting, so that a repeat does no harm. A call with a mark is not withdrawn.
    mark     bigint,
    -- The kind of request, such as http or file.
    kind     text collate "C" not null,
    -- Calls to one peer get only a share of a node.
    peer     text collate "C" not null,
    -- It is for the nodes that have a route with which this starts. Null if any will do.
    route    text collate "C",
    request  bytea   not null,
    primary key (instance, serial, attempt)
);
create index on outbox (kind, seq) where holder is null;
create index on outbox (holder, seq) where holder is not null;
create index on outbox (kind, seq) where mark is not null;

-- Work that one node at a time does for a source, such as a file or a bridge's route. Whatever moves its messages locks
-- its row first, and changes the checkpoint and the counts in the same transaction.
create table leases (
    name         text collate "C" primary key,
    holder       uuid,
    -- That of the latest holder.
    node         uuid,
    -- The checkpoint: a number, and whatever else the source needs to go on from there.
    position     bigint not null default 0,
    detail       bytea  not null default '',
    -- The row outlives the work for a while, so that a node with a stale view of it does not start again.
    ended_at     timestamptz,
    -- What its latest holder said of it, and when.
    report       bytea,
    reported_at  timestamptz,
    error        text,
    error_at     timestamptz,
    forwarded    bigint not null default 0,
    duplicates   bigint not null default 0,
    echoes       bigint not null default 0,
    dead_letters bigint not null default 0
);
create index on leases (holder) where holder is not null;
create index on leases (ended_at) where ended_at is not null;

------------------------------------------------------------------------------------------------------------------------
-- The work that is under way moves over. Its blobs are MessagePack, and one that is damaged stays as it is.
------------------------------------------------------------------------------------------------------------------------

create function packed(text bytea) returns bytea language sql strict
as $$ select '\xdb'::bytea || int4send(length(text)) || text $$;

-- From its hexadecimal digits. The first byte of a longer one gives only its size.
create function unpacked(number text) returns bigint language sql strict
as $$ select ('x' || lpad(case length(number) when 2 then number else substr(number, 3) end, 16, '0'))::bit(64)::bigint $$;

-- What a node held stays with it, in a session that has the node's id.
insert into sessions (id, node) select id, id from nodes;

-- {request: R} becomes {target: {Http: R}}.
insert into outbox (instance, serial, attempt, holder, claims, kind, peer, route, request)
select instance, serial, attempt, (select id from nodes where id = node), greatest(claims, num_nonnulls(node)), 'http',
       host, route,
       case at when 0 then request
       else overlay(request placing packed('target') || '\x81'::bytea || packed('Http') from at for 8) end
from calls, position('\xa7'::bytea || 'request'::bytea in request) at
order by seq;

-- {instance, call, path, mode, body} becomes {instance, id, idempotency_key, target: {File: {path, mode}}, body}.
-- A write that does not say whose it is gets an instance that does not exist.
insert into outbox (instance, serial, attempt, holder, mark, kind, peer, route, request)
select coalesce(whose[1], repeat('0', 32))::uuid, coalesce(unpacked(whose[2]), seq), coalesce(unpacked(whose[3]), 0),
       (select id from nodes where id = node), mark, 'file', route, route,
       case when whose is null or at < 44 then request
       else substring(request for 28) || packed('id') || substring(request from 34 for at - 34)
            || packed('idempotency_key') || '\xc410'::bytea || uuid_send(gen_random_uuid())
            || packed('target') || '\x81'::bytea || packed('File') || '\x82'::bytea || substring(request from at) end
from file_writes,
     concat('file:', case when path not like '/%' then './' end, path, '/') route,
     position('\xa4'::bytea || 'path'::bytea in request) at,
     lateral (select regexp_match(
         encode(substring(coalesce(caller, request) for 70), 'hex'),
         '^8.a8' || encode('instance', 'hex') || 'c410(.{32})a4' || encode('call', 'hex') || '82'
         || 'a6' || encode('serial', 'hex') || '([0-7].|cc..|cd.{4}|ce.{8}|cf.{16})'
         || 'a7' || encode('attempt', 'hex') || '([0-7].|cc..|cd.{4}|ce.{8})') as whose) parsed
order by seq;

-- A file's detail is its layout and its failure.
insert into leases (name, holder, node, position, detail, ended_at)
select 'file/' || id, (select id from nodes where nodes.id = file_reads.node), node, records,
       '\x92'::bytea || layout || coalesce(packed(failure), '\xc0'), ended_at
from file_reads;

-- A route's detail is the name of its durable subscription, under which the peer keeps its backlog.
insert into leases (name, holder, node, detail, report, reported_at, error, error_at,
                    forwarded, duplicates, echoes, dead_letters)
select concat_ws('/', 'bridge', bridge, route), session, node, packed(convert_to(subscription, 'UTF8')), report,
       reported_at, error, error_at, forwarded, duplicates, echoes, dead_letters
from bridge_routes;

drop function packed, unpacked;
drop table calls, file_writes, file_reads, bridge_routes;
