-- A publication FOR ALL TABLES, such as Debezium makes, has PostgreSQL refuse to update or delete in a table whose rows
-- it cannot name. So every table needs a primary key or a replica identity. These have no key, and go by the whole row:
-- three have a single row, one is never updated, and an index on the last would cost every transaction.

alter table generations replica identity full;
alter table site replica identity full;
alter table access replica identity full;
alter table version_files replica identity full;
alter table counter_deltas replica identity full;
