# From the top of the repository: docker build -f conf/containers/Dockerfile -t waypost .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /built

FROM debian:bookworm-slim
# The authorities for HTTPS, and curl for the health check.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/waypost waypost \
    && install -d -o waypost -g waypost -m 700 /var/lib/waypost
COPY --from=build /built/bin/waypost /usr/local/bin/waypost

# Loopback, the default, cannot be reached from outside a container.
ENV WAYPOST_LISTEN=0.0.0.0:8080 WAYPOST_ADMIN__LISTEN=0.0.0.0:8081
USER 10001:10001
WORKDIR /var/lib/waypost
VOLUME /var/lib/waypost
EXPOSE 8080 8081
HEALTHCHECK --interval=10s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8081/healthz"]
ENTRYPOINT ["waypost"]
