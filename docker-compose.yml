# Baton on its own PostgreSQL, with the example processes deployed: docker compose up --build
name: baton

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=4GB, -c, max_locks_per_transaction=256, -c, jit=off]
    environment:
      POSTGRES_USER: baton
      # The database is not published. A password of your own goes into a URL, so keep it to letters and digits.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-baton}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the temporary server that sets the database up answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=baton]
      interval: 2s
      timeout: 3s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 1m

  # Baton demands a token. On the first start this prints an admin's, and on later ones it does nothing.
  first-token:
    build: .
    command: [token, create, admin, --role, admin, --if-first]
    environment:
      # The database has no certificate, and only these services can reach it.
      DATABASE_URL: &database postgres://baton:${POSTGRES_PASSWORD:-baton}@postgres/baton?sslmode=disable
    logging:
      # Keeps the token from whatever collects the machine's logs. `docker compose down` deletes it.
      driver: local
    depends_on:
      postgres:
        condition: service_healthy

  baton:
    build: .
    environment:
      DATABASE_URL: *database
      # The ports are published on the host's loopback alone. Set up TLS instead before you publish them further.
      BATON_ALLOW_PLAINTEXT: "true"
      BATON_DEPLOY: /process-defs
      BATON_CONFIG: /process-defs/endpoints.toml
    volumes:
      - ./process-defs:/process-defs:ro
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:61613:61613
    depends_on:
      first-token:
        condition: service_completed_successfully
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  postgres:
