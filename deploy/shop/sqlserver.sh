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
