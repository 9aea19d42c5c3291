#!/bin/sh
# Writes the secrets of the compose stack to .env in the current folder.
set -eu

if [ -e .env ]; then
  echo ".env exists and was left as it is. The stack's volumes need the secrets that they were made with." >&2
  exit 0
fi

# The prefix meets SQL Server's rule for passwords, and keeps NATS from reading a token as a number.
secret() { printf '%s=Rs-%s\n' "$1" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; }

umask 077
for name in ROOTSTREAM_TOKEN ROOTSTREAM_SECRET_KEY ROOTSTREAM_NATS_TOKEN NATS_ROUTE_PASSWORD \
  SQLSERVER_SA_PASSWORD SQLSERVER_APP_PASSWORD COUCHBASE_ADMIN_PASSWORD COUCHBASE_APP_PASSWORD \
  POSTGRES_PASSWORD GRAFANA_PASSWORD; do
  secret "$name"
done >.env
echo "Wrote .env. Next: docker compose up -d --build"
