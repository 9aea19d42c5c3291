package pglogin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// withoutFiles are settings that keep the driver's parser from reading certificates, keys and the password file. Those may be
// missing in one process, or be gone by the time that an old url is compared. The first setting is only a filler, which absorbs
// a stray separator at the end of the url.
var withoutFiles = []string{"sslsni=1", "password=none", "sslmode=disable", "sslcertmode=disable", "sslrootcert="}

// Address is the model.AddressFunc of PostgreSQL: the hosts with their ports, and the database.
//
// What the url leaves out comes from PGHOST, PGPORT, PGDATABASE, PGUSER or a service file, as it does for a connection. So two
// processes disagree about an address only if they would connect to different places.
func Address(url string) string {
	config, err := parseWithoutFiles(url)
	if err != nil {
		return url
	}
	address := fmt.Sprintf("%q:%d", config.Host, config.Port)
	for _, fallback := range config.Fallbacks {
		address += fmt.Sprintf(",%q:%d", fallback.Host, fallback.Port)
	}
	// The server's default database is the one that is named after the user.
	return address + "/" + cmp.Or(config.Database, config.User)
}

// parseWithoutFiles appends withoutFiles to a connection string, and parses it. The last value of a setting counts.
func parseWithoutFiles(url string) (*pgconn.Config, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return pgconn.ParseConfig(url + " " + strings.Join(withoutFiles, " "))
	}
	// A password may contain '?', so only the driver can tell whether the url has a query. It refuses a second one.
	query := strings.Join(withoutFiles, "&")
	if config, err := pgconn.ParseConfig(url + "?" + query); err == nil {
		return config, nil
	}
	return pgconn.ParseConfig(url + "&" + query)
}
