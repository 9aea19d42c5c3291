// Package pglogin holds what the PostgreSQL source and target share: the address in a url, the hints for a
// refused login, and the query for a database's identity.
package pglogin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/query"
)

// A Side says whether a server is a pipeline's source or its target.
type Side string

// The sides.
const (
	Source Side = "source"
	Target Side = "target"
)

// These SQLSTATE codes each get their own hint.
const (
	invalidAuthorization  = "28000"
	invalidPassword       = "28P01"
	unknownDatabase       = "3D000"
	insufficientPrivilege = "42501"
)

// Cure is the hint for a connection that the server refused. It is empty for any other error.
//
// Some refusals share a SQLSTATE, and their messages depend on the server's language. Cure
// tells them apart by the server routine that reported them.
func Cure(err error, side Side) string {
	login, connecting := errors.AsType[*pgconn.ConnectError](err)
	e, refused := errors.AsType[*pgconn.PgError](err)
	if !connecting || !refused {
		return ""
	}
	config := login.Config
	role := query.Postgres.Quote(config.User)
	database := query.Postgres.Quote(cmp.Or(config.Database, config.User))
	switch {
	case e.Code == invalidPassword:
		return fmt.Sprintf("Correct the %s's user name and password. If the role has expired, or to give it another password, "+
			"as a superuser run: ALTER ROLE %s PASSWORD '<password>' VALID UNTIL 'infinity';", side, role)
	case e.Code == insufficientPrivilege && e.Routine == "CheckMyDatabase":
		return fmt.Sprintf("As a superuser or the database's owner, run: GRANT CONNECT ON DATABASE %s TO %s;", database, role)
	case e.Code == unknownDatabase && side == Source:
		return "Correct the database in the source's url."
	case e.Code == unknownDatabase:
		return fmt.Sprintf("Correct the database in the target's url, or as a superuser run: CREATE DATABASE %s OWNER %s;", database, role)
	case e.Code != invalidAuthorization:
		return ""
	case e.Routine != "InitializeSessionUserId":
		return fmt.Sprintf("Check the url's sslmode. The server's pg_hba.conf needs a line such as `hostssl %s %s <address> scram-sha-256`; "+
			"after adding it, run: SELECT pg_reload_conf();", database, role)
	case strings.HasSuffix(e.Message, "does not exist"):
		// Only the message tells a missing role from a role that may not log in.
		return fmt.Sprintf("Correct the %s's user name, or as a superuser run: CREATE ROLE %s LOGIN;", side, role)
	}
	return fmt.Sprintf("As a superuser, run: ALTER ROLE %s LOGIN;", role)
}
