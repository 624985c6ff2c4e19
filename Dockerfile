# docker build -t agentyard:0.1.0 .
# docker run -p 8080:8080 -v "$PWD/agents:/agents:ro" -v agentyard:/data \
#     -e AGENTYARD_PUBLIC_URL=http://localhost:8080 agentyard:0.1.0
#
# The image serves agents. It has none of the toolchains that `agentyard build` needs.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package agentyard

FROM debian:bookworm-slim
RUN install -d -o 10001 -g 10001 -m 700 /data && install -d /agents /etc/agentyard
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/agentyard /usr/local/bin/
COPY LICENSE /usr/share/doc/agentyard/
# A number, so that Kubernetes can verify `runAsNonRoot`.
USER 10001:10001
# An agentyard.toml that is mounted here is read.
WORKDIR /etc/agentyard
ENV AGENTYARD_AGENTS=/agents AGENTYARD_DATA=/data AGENTYARD_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["agentyard"]
CMD ["serve"]
