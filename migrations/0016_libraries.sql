-- Libraries: files that deployments share. These tables change only under the lock that keeps out other deployments.

-- The row outlives a deletion, so that a name and a number never mean two different versions.
create table libraries (
    name   text collate "C" primary key,
    newest integer not null
);

create table library_versions (
    library     text collate "C" not null,
    version     integer          not null,
    -- Of its files' paths and content.
    fingerprint bytea            not null,
    from_client boolean          not null,
    deployed_at timestamptz      not null,
    -- The libraries that it imports from.
    imports     text[]           not null,
    files       integer          not null,
    bytes       bigint           not null,
    primary key (library, version)
);

-- The content is in `files`, once for all the libraries and processes that have it.
create table library_files (
    library text collate "C" not null,
    version integer          not null,
    -- A path may be too long for a key.
    number  integer          not null,
    path    text             not null,
    digest  bytea            not null,
    primary key (library, version, number)
);

-- Deleting a library removes the content that nothing else refers to.
create index on library_files (digest);
create index on version_files (digest);

-- The library versions that each process version was compiled with. The files that it read are among its own rows in
-- `version_files`, so it does not need the library's rows to compile again.
create table library_users (
    library         text collate "C" not null,
    process         text collate "C" not null,
    version         integer          not null,
    library_version integer          not null,
    primary key (library, process, version)
);
