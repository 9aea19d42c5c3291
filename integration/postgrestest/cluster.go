// Package postgrestest runs private PostgreSQL clusters for tests and the load
// test. A cluster listens on a free loopback port, trusts every local user, is
// ready for logical replication, and is gone soon after the process that
// started it, however that process ends.
package postgrestest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/integration/testserver"
)

// Options choose how a cluster differs from the default one.
type Options struct {
	// Durable leaves fsync and full-page writes on, as in production.
	Durable bool
	// Settings are lines of postgresql.conf. They override the defaults.
	Settings map[string]string
}

// Cluster is one PostgreSQL server with its own data directory.
type Cluster struct {
	programs  string
	dir       string
	port      int
	owner     *testserver.Account
	janitor   *exec.Cmd
	lifeline  io.Closer
	databases atomic.Int64
}

// Launch creates and starts a cluster. The error is ErrNotInstalled when this
// machine has no PostgreSQL.
func Launch(options Options) (*Cluster, error) {
	programs, err := findPrograms()
	if err != nil {
		return nil, err
	}
	c := &Cluster{programs: programs}
	if c.owner, err = testserver.Unprivileged("postgres"); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "postgrestest-"); err != nil {
		return nil, err
	}
	if err := errors.Join(c.owner.Own(c.dir), c.startJanitor()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	if err = c.create(options); err == nil {
		err = c.checkVersion(os.Getenv(VersionVariable))
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("PostgreSQL does not run as root, so other users must be able to reach %s: %w", programs, err)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// startJanitor starts a shell that removes the cluster when its input ends,
// which happens at Close and at this process's death.
func (c *Cluster) startJanitor() (err error) {
	const script = `read -r line; "$0" stop -D "$1/data" -m immediate; rm -rf "$1"`
	c.janitor = c.command("/bin/sh", "-c", script, filepath.Join(c.programs, "pg_ctl"), c.dir)
	if c.lifeline, err = c.janitor.StdinPipe(); err != nil {
		return err
	}
	return c.janitor.Start()
}

func (c *Cluster) create(options Options) error {
	if err := c.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"); err != nil {
		return err
	}
	settings := map[string]string{
		"listen_addresses":        "127.0.0.1",
		"unix_socket_directories": "",
		"wal_level":               "logical",
		"max_replication_slots":   "100",
		"max_wal_senders":         "100",
		"max_connections":         "200",
		"timezone":                "UTC",
	}
	if !options.Durable {
		settings["fsync"], settings["full_page_writes"] = "off", "off"
	}
	maps.Copy(settings, options.Settings)
	var conf strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&conf, "%s = '%s'\n", name, strings.ReplaceAll(value, "'", "''"))
	}
	if err := os.WriteFile(filepath.Join(c.dir, "data", "postgresql.conf"), []byte(conf.String()), 0o600); err != nil {
		return err
	}

	return testserver.StartOnFreePort(func(port int) error {
		c.port = port
		return c.Start()
	})
}

// Start starts a stopped cluster on its port and returns once it takes connections.
func (c *Cluster) Start() error {
	err := c.run("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "120", "-o", "-p "+strconv.Itoa(c.port))
	if err != nil {
		return fmt.Errorf("%w\n%s", err, c.Log())
	}
	return nil
}

// Stop shuts the server down cleanly, ending its sessions.
func (c *Cluster) Stop() error { return c.run("pg_ctl", "stop", "-D", "data", "-m", "fast") }

// Crash ends the server with no checkpoint, so that the next Start runs recovery.
func (c *Cluster) Crash() error { return c.run("pg_ctl", "stop", "-D", "data", "-m", "immediate") }

// Close ends the server and removes its files.
func (c *Cluster) Close() error { return errors.Join(c.lifeline.Close(), c.janitor.Wait()) }

// Addr is the server's host and port.
func (c *Cluster) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(c.port)) }

// URL is the superuser's connection string for a database.
func (c *Cluster) URL(database string) string {
	return "postgres://postgres@" + c.Addr() + "/" + database + "?sslmode=disable"
}

// PID is the id of the process whose children serve the connections.
func (c *Cluster) PID() (int, error) {
	text, err := os.ReadFile(filepath.Join(c.dir, "data", "postmaster.pid"))
	if err != nil {
		return 0, err
	}
	first, _, _ := strings.Cut(string(text), "\n")
	return strconv.Atoi(first)
}

// Log returns what the server has logged so far.
func (c *Cluster) Log() string {
	text, err := os.ReadFile(filepath.Join(c.dir, "log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// CreateDatabase creates an empty database and returns its connection string.
func (c *Cluster) CreateDatabase(ctx context.Context) (string, error) {
	name := "test_" + strconv.FormatInt(c.databases.Add(1), 10)
	conn, err := pgx.Connect(ctx, c.URL("postgres"))
	if err != nil {
		return "", err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	return c.URL(name), errors.Join(err, conn.Close(ctx))
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = c.dir
	// The caller's PG variables are meant for some other server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	c.owner.Detach(cmd)
	return cmd
}

func (c *Cluster) run(program string, args ...string) error {
	if output, err := c.command(filepath.Join(c.programs, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}
