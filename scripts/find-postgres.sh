#!/bin/sh
# Prints the first folder that has PostgreSQL's server programs, or fails if there is none.
set -u

IFS=:
for folder in ${BATON_POSTGRES_BIN:-} $PATH "$(pg_config --bindir 2>/dev/null)" \
    /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/local/pgsql/bin \
    /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin /home/linuxbrew/.linuxbrew/opt/postgresql*/bin \
    /Applications/Postgres.app/Contents/Versions/*/bin; do
    if [ -x "$folder/initdb" ] && [ -x "$folder/postgres" ]; then
        printf '%s\n' "$folder"
        exit 0
    fi
done
exit 1
