package postgrestest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/integration/testserver"
)

// Pooler starts pgbouncer in transaction mode in front of a database, and returns the connection string
// that leads through it. Successive transactions take turns on its two connections to the server.
// Without pgbouncer it skips the test, except in CI, which installs it.
func Pooler(tb testing.TB, database string) string {
	tb.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		err = fmt.Errorf("pgbouncer is %w (Debian package: pgbouncer)", testserver.ErrNotInstalled)
	}
	testserver.Require(tb, err)
	address, err := url.Parse(database)
	testserver.Require(tb, err)
	owner, err := testserver.Unprivileged("postgres")
	testserver.Require(tb, err)
	port, err := testserver.FreePort()
	testserver.Require(tb, err)
	// The test's own temporary folder is closed to the server's account.
	dir, err := os.MkdirTemp("", "pgbouncer-")
	testserver.Require(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	config := filepath.Join(dir, "pgbouncer.ini")
	settings := fmt.Sprintf(poolerSettings, address.Hostname(), address.Port(), address.User.Username(), port)
	testserver.Require(tb, errors.Join(os.WriteFile(config, []byte(settings), 0o600), owner.Own(dir)))

	// The shell ends the pooler when its input ends, which also happens at this process's death.
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", `"$0" "$1" & read -r line; kill -KILL $!; wait`, program, config)
	cmd.Dir = dir
	owner.Detach(cmd)
	lifeline, err := cmd.StdinPipe()
	testserver.Require(tb, err)
	testserver.Require(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	})

	address.Host = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := pgx.Connect(tb.Context(), address.String())
		if err == nil {
			testserver.Require(tb, conn.Close(tb.Context()))
			return address.String()
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(dir, "pgbouncer.log"))
			tb.Fatalf("pgbouncer does not answer: %v\n%s", err, log)
		}
	}
}

const poolerSettings = `[databases]
* = host=%s port=%s user=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
min_pool_size = 2
server_round_robin = 1
logfile = pgbouncer.log
`
