# Rootstream between SQL Server and Couchbase, with a small shop as its example.
#
#   deploy/make-env.sh
#   docker compose up -d --build
#
# docs/deploying.md has the rest. Starting sqlserver accepts Microsoft's licence
# for the Developer edition, which is not for production.
name: rootstream

x-image: &image
  build:
    context: .
    dockerfile: deploy/Dockerfile
    target: rootstream
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  ROOTSTREAM_NATS: nats://nats:4222
  ROOTSTREAM_NATS_SYNCS: "true" # as deploy/nats/server.conf has it
  ROOTSTREAM_NATS_TOKEN: ${ROOTSTREAM_NATS_TOKEN:?run deploy/make-env.sh}
  ROOTSTREAM_SECRET_KEY: ${ROOTSTREAM_SECRET_KEY:?run deploy/make-env.sh}

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local

x-service: &service
  <<: [*image, *lasting]
  environment: *environment
  depends_on:
    nats: {condition: service_healthy}
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, rootstream, ready, --url, "http://127.0.0.1:1717"]
    interval: 5s
    timeout: 15s
    start_period: 90s

x-apply: &apply
  <<: *image
  volumes: ["./deploy/shop:/shop:ro"]
  healthcheck: {disable: true}

x-apply-environment: &apply-environment
  ROOTSTREAM_URL: http://control:1717
  ROOTSTREAM_TOKEN: ${ROOTSTREAM_TOKEN:?run deploy/make-env.sh}
  # The container makes itself a new certificate at each start, so there is none to check against.
  SHOP_DB: sqlserver://rootstream:${SQLSERVER_APP_PASSWORD:?run deploy/make-env.sh}@sqlserver:1433?database=shop&encrypt=true&trustservercertificate=true

x-sqlserver: &sqlserver
  image: mcr.microsoft.com/mssql/server:2022-latest
  platform: linux/amd64

x-couchbase: &couchbase
  image: couchbase/server:community-7.6.2

services:
  control:
    <<: *service
    command: [serve, --services, control]
    environment:
      <<: *environment
      ROOTSTREAM_TOKEN: ${ROOTSTREAM_TOKEN:?run deploy/make-env.sh}
    ports: ["127.0.0.1:1717:1717"]

  capture:
    <<: *service
    command: [serve, --services, capture]

  deriver:
    <<: *service
    command: [serve, --services, deriver]

  assembler:
    <<: *service
    command: [serve, --services, assembler]

  writer:
    <<: *service
    command: [serve, --services, writer]

  nats:
    <<: *lasting
    image: nats:2.15.3-alpine
    command: [--config, /etc/nats/server.conf]
    environment:
      NATS_TOKEN: ${ROOTSTREAM_NATS_TOKEN:?run deploy/make-env.sh}
      NATS_MAX_FILE_STORE: ${NATS_MAX_FILE_STORE:-64GB}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      timeout: 5s
      start_period: 5m

  sqlserver:
    <<: [*sqlserver, *lasting]
    environment:
      ACCEPT_EULA: "Y"
      MSSQL_PID: Developer
      MSSQL_AGENT_ENABLED: "true" # the Agent runs CDC's capture job
      MSSQL_MEMORY_LIMIT_MB: "2048"
      MSSQL_SA_PASSWORD: ${SQLSERVER_SA_PASSWORD:?run deploy/make-env.sh}
      SQLCMDPASSWORD: ${SQLSERVER_SA_PASSWORD:?run deploy/make-env.sh}
    volumes: ["sqlserver:/var/opt/mssql"]
    ports: ["127.0.0.1:1433:1433"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/mssql-tools18/bin/sqlcmd, -C, -b, -S, localhost, -U, sa, -Q, SELECT 1]
      interval: 10s
      timeout: 10s
      start_period: 3m

  couchbase:
    <<: [*couchbase, *lasting]
    volumes: ["couchbase:/opt/couchbase/var"]
    ports: ["127.0.0.1:8091-8093:8091-8093", "127.0.0.1:11210:11210"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, curl, -fsS, -o, /dev/null, "http://127.0.0.1:8091/ui/index.html"]
      interval: 10s
      timeout: 10s
      start_period: 3m

  # The initialisers run at every `up`, and change nothing the second time.

  sqlserver-init:
    <<: *sqlserver
    entrypoint: [sh, /shop/sqlserver.sh]
    environment:
      SQLCMDPASSWORD: ${SQLSERVER_SA_PASSWORD:?run deploy/make-env.sh}
      APP_PASSWORD: ${SQLSERVER_APP_PASSWORD:?run deploy/make-env.sh}
    volumes: ["./deploy/shop:/shop:ro"]
    depends_on:
      sqlserver: {condition: service_healthy}

  couchbase-init:
    <<: *couchbase
    entrypoint: [sh, /shop/couchbase.sh]
    environment:
      ADMIN_PASSWORD: ${COUCHBASE_ADMIN_PASSWORD:?run deploy/make-env.sh}
      APP_USER: rootstream
      APP_PASSWORD: ${COUCHBASE_APP_PASSWORD:?run deploy/make-env.sh}
      BUCKET: shop
      SCOPE: sales
      COLLECTIONS: orders customers
    volumes: ["./deploy/shop:/shop:ro"]
    depends_on:
      couchbase: {condition: service_healthy}

  shop-init:
    <<: *apply
    command: [apply, -f, /shop/pipeline.yaml, --start]
    environment:
      <<: *apply-environment
      COUCHBASE_URL: couchbase://couchbase
      COUCHBASE_PASSWORD: ${COUCHBASE_APP_PASSWORD:?run deploy/make-env.sh}
    depends_on:
      control: {condition: service_healthy}
      sqlserver-init: {condition: service_completed_successfully}
      couchbase-init: {condition: service_completed_successfully}

  # docker compose run --rm nats-cli stream ls
  nats-cli:
    profiles: [tools]
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: nats-cli
    environment:
      NATS_URL: nats://nats:4222
      NATS_TOKEN: ${ROOTSTREAM_NATS_TOKEN:?run deploy/make-env.sh}
    depends_on:
      nats: {condition: service_healthy}

  postgres:
    <<: *lasting
    profiles: [postgres]
    image: postgres:17
    command: [-c, wal_level=logical, -c, max_slot_wal_keep_size=4GB] # so that it can be a source too
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env.sh}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 5s
      timeout: 5s
      start_period: 1m

  postgres-init:
    <<: *apply
    profiles: [postgres]
    command: [apply, -f, /shop/postgres.yaml, --start]
    environment:
      <<: *apply-environment
      POSTGRES_URL: postgres://postgres:${POSTGRES_PASSWORD:?run deploy/make-env.sh}@postgres:5432/shop?sslmode=disable
    depends_on:
      control: {condition: service_healthy}
      sqlserver-init: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  mongodb:
    <<: *lasting
    profiles: [mongodb]
    image: mongo:8
    environment:
      MONGO_INITDB_ROOT_USERNAME: root
      MONGO_INITDB_ROOT_PASSWORD: ${MONGODB_PASSWORD:?run deploy/make-env.sh}
    volumes: ["mongodb:/data/db"]
    ports: ["127.0.0.1:27017:27017"]
    healthcheck:
      # It asks by the service's name, since the server that creates the user listens only on loopback.
      test: [CMD, mongosh, --quiet, --host, mongodb, --eval, "db.runCommand({ping: 1})"]
      interval: 10s
      timeout: 10s
      start_period: 1m

  mongodb-init:
    <<: *apply
    profiles: [mongodb]
    command: [apply, -f, /shop/mongodb.yaml, --start]
    environment:
      <<: *apply-environment
      MONGODB_URL: mongodb://root:${MONGODB_PASSWORD:?run deploy/make-env.sh}@mongodb:27017/shop?authSource=admin
    depends_on:
      control: {condition: service_healthy}
      sqlserver-init: {condition: service_completed_successfully}
      mongodb: {condition: service_healthy}

  opensearch:
    <<: *lasting
    profiles: [opensearch]
    image: opensearchproject/opensearch:3.5.0
    # It has no login, so its port is not published.
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, -fsS, -o, /dev/null, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      start_period: 2m

  opensearch-init:
    <<: *apply
    profiles: [opensearch]
    command: [apply, -f, /shop/opensearch.yaml, --start]
    environment:
      <<: *apply-environment
      OPENSEARCH_URL: http://opensearch:9200
    depends_on:
      control: {condition: service_healthy}
      sqlserver-init: {condition: service_completed_successfully}
      opensearch: {condition: service_healthy}

  prometheus:
    <<: *lasting
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      start_period: 1m

  grafana:
    <<: *lasting
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-env.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/rootstream.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 1m

  # The tests of the two connectors and of the binary, against the real servers:
  # docker compose run --rm suite
  suite:
    profiles: [test]
    image: golang:1.26
    working_dir: /src
    command:
      - go
      - test
      - -count=1
      - -p=1
      - -timeout=2h
      - ./integration/...
      - ./services/internal/source/sqlserver
      - ./services/internal/target/couchbase
      - ./services/internal/target/sqlserver
      - ./services/internal/target/sqltable
    environment:
      GOTOOLCHAIN: auto
      GOFLAGS: -buildvcs=false
      GOCACHE: /go/cache
      ROOTSTREAM_TEST_SQLSERVER: sqlserver://sa:${SQLSERVER_SA_PASSWORD:?run deploy/make-env.sh}@sqlserver:1433?encrypt=true&trustservercertificate=true
      ROOTSTREAM_TEST_COUCHBASE: couchbase://admin:${COUCHBASE_ADMIN_PASSWORD:?run deploy/make-env.sh}@couchbase/tests
    volumes: [".:/src:ro", "go:/go"]
    depends_on:
      sqlserver-init: {condition: service_completed_successfully}
      couchbase-init: {condition: service_completed_successfully}

volumes:
  nats:
  sqlserver:
  couchbase:
  postgres:
  mongodb:
  opensearch:
  prometheus:
  grafana:
  go:
