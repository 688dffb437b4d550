"""The least that PostgreSQL must do for `correlate`: bare SQL on one connection, 64 instances to a statement."""

import os
import time
import uuid

import asyncpg
import uvloop

from .rig import Rig

BATCH = 64
STATE = os.urandom(600)
# Plans are made while the tables are empty.
SETTINGS = {f"enable_{plan}": "off" for plan in ("seqscan", "bitmapscan", "hashjoin", "mergejoin")}
TABLES = """
    create table orders (number bigint primary key, paid boolean default false, state bytea);
    create table waits (reference text primary key, number bigint);
    create table deadlines (number bigint primary key, at timestamptz);
    create index on deadlines (at);
    create table events (number bigint, step integer, at timestamptz, name text, primary key (number, step))"""
PLACE = """
    with placed as (insert into orders (number, state) select * from unnest($1::bigint[], $3::bytea[])),
         waiting as (insert into waits select * from unnest($2::text[], $1)),
         timed as (insert into deadlines select unnest($1), now() + interval '1 hour')
    insert into events select unnest($1), 1, now(), 'placed'"""
PAY = """
    with found as (
        delete from waits using unnest($1::text[], $2::bytea[]) payment (reference, state)
        where waits.reference = payment.reference returning number, state
    ), untimed as (delete from deadlines using found where deadlines.number = found.number),
       paid as (update orders set paid = true, state = found.state from found where orders.number = found.number)
    insert into events select number, 2, now(), 'paid' from found"""


async def _measure(url: str, warmup: int, seconds: int) -> float:
    db = await asyncpg.connect(url, server_settings=SETTINGS)
    await db.execute(TABLES)
    opens, done, counted, salt = time.monotonic() + warmup, 0, 0, uuid.uuid4().int | 1
    while time.monotonic() < opens + seconds:
        numbers = list(range(done, done := done + BATCH))
        references = [f"{number * salt % (1 << 56):014x}" for number in numbers]
        await db.execute(PLACE, numbers, references, [STATE] * BATCH)
        assert await db.execute(PAY, references, [STATE] * BATCH) == f"INSERT 0 {BATCH}"
        counted += BATCH * (time.monotonic() >= opens)
    await db.close()
    return counted / seconds


def correlate(rig: Rig) -> float:
    with rig.database() as database:
        return uvloop.run(_measure(database.url, rig.warmup, rig.seconds))
