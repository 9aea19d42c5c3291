# NATS as a cluster of three, which keeps working when one is lost. Rootstream
# then keeps three copies of every stream by itself.
#
#   docker compose -f docker-compose.yml -f deploy/three-nodes.yml up -d --build
#
# The cluster starts empty. Move a single server's configuration with backup and restore.

x-node: &node
  image: nats:2.15.3-alpine
  command: [--config, /etc/nats/cluster.conf]
  restart: unless-stopped
  logging:
    driver: local
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    timeout: 5s
    start_period: 5m

x-node-environment: &node-environment
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?run deploy/make-env.sh}
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-env.sh}@nats:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-env.sh}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-env.sh}@nats-3:6222"]
  NATS_TOKEN: ${ROOTSTREAM_NATS_TOKEN:?run deploy/make-env.sh}
  NATS_MAX_FILE_STORE: ${NATS_MAX_FILE_STORE:-64GB}

x-client: &client
  environment:
    ROOTSTREAM_NATS: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
  depends_on:
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

services:
  nats:
    <<: *node
    environment: {<<: *node-environment, NATS_NAME: nats-1}
    volumes: ["nats-1:/data"]

  nats-2:
    <<: *node
    environment: {<<: *node-environment, NATS_NAME: nats-2}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats-2:/data"]

  nats-3:
    <<: *node
    environment: {<<: *node-environment, NATS_NAME: nats-3}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats-3:/data"]

  control: *client
  capture: *client
  deriver: *client
  assembler: *client
  writer: *client

volumes:
  nats-1:
  nats-2:
  nats-3:
