# From the repository's root: docker build -f delivery/deploy/Dockerfile -t outbox .
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path delivery/cli --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/outbox /usr/local/bin/
USER 65534:65534
ENV OUTBOX_METRICS=0.0.0.0:9464 OUTBOX_LOG_FORMAT=json
EXPOSE 9464
ENTRYPOINT ["outbox"]
CMD ["relay"]
