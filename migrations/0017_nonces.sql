-- The nonces of the password digests that SOAP clients have shown, so that no node takes one twice.
create table nonces (
    -- The password digest that was made with it.
    digest     bytea primary key,
    keep_until timestamptz not null
);
create index on nonces (keep_until);
