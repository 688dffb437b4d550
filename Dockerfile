FROM rust:1.95-bookworm AS build
# For the web console.
RUN apt-get update && apt-get install -y --no-install-recommends nodejs npm && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --profile dist && cp target/dist/baton /usr/local/bin/baton

# The image has no PostgreSQL of its own: set DATABASE_URL, as docker-compose.yml does.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/baton baton
COPY --from=build /usr/local/bin/baton /usr/local/bin/baton
USER 10001
WORKDIR /var/lib/baton
ENV BATON_LISTEN=0.0.0.0:8080 BATON_STOMP=0.0.0.0:61613
EXPOSE 8080 61613
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
    CMD curl --fail --silent --noproxy '*' "http://127.0.0.1:${BATON_LISTEN##*:}/health/ready"
ENTRYPOINT ["baton"]
CMD ["serve"]
