#!/bin/sh
# Creates the shop. SQL Server takes logins before its Agent has started, and
# turning CDC on fails until then, so the script is tried for five minutes.
set -eu

tries=60
until /opt/mssql-tools18/bin/sqlcmd -C -b -I -S sqlserver -U sa -i /shop/shop.sql; do
  tries=$((tries - 1))
  [ "$tries" -gt 0 ] || exit 1
  sleep 5
done

# Without this the login cannot see CDC's retention, so its gauge is absent and its alert silent.
/opt/mssql-tools18/bin/sqlcmd -C -b -S sqlserver -U sa -d msdb -Q "
  IF DATABASE_PRINCIPAL_ID('rootstream') IS NULL CREATE USER rootstream FOR LOGIN rootstream;
  GRANT SELECT ON dbo.cdc_jobs TO rootstream;" ||
  echo "The shop works, but retention_left_seconds will be absent." >&2
