#!/bin/sh
# Writes the secrets of the compose stack to .env in the current folder.
# It keeps those that are there, since the stack's volumes need the secrets that they were made with.
set -eu

# The prefix meets SQL Server's rule for passwords, and keeps NATS from reading a token as a number.
secret() { printf '%s=Rs-%s\n' "$1" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; }

umask 077
touch .env
[ -z "$(tail -c 1 .env)" ] || echo >>.env
for name in ROOTSTREAM_TOKEN ROOTSTREAM_SECRET_KEY ROOTSTREAM_NATS_TOKEN NATS_ROUTE_PASSWORD \
  SQLSERVER_SA_PASSWORD SQLSERVER_APP_PASSWORD COUCHBASE_ADMIN_PASSWORD COUCHBASE_APP_PASSWORD \
  POSTGRES_PASSWORD MONGODB_PASSWORD GRAFANA_PASSWORD; do
  grep -Eq "^(export )?$name *[=:]" .env || secret "$name" >>.env
done
echo ".env has every secret. Next: docker compose up -d --build"
