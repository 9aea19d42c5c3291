package postgrestest

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/rootstream/rootstream/integration/testserver"
)

// ErrNotInstalled says that no PostgreSQL server can run on this machine.
var ErrNotInstalled = fmt.Errorf("PostgreSQL is %w: "+
	"initdb is neither on PATH nor in /usr/lib/postgresql (Debian package: postgresql)", testserver.ErrNotInstalled)

// findPrograms returns the folder of initdb and pg_ctl: the one on PATH, or
// else the newest in Debian's layout.
func findPrograms() (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	found, err := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/initdb")
	if err != nil || len(found) == 0 {
		return "", ErrNotInstalled
	}
	return filepath.Dir(found[len(found)-1]), nil
}
