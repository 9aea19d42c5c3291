package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rootstream/rootstream/services/internal/model"
)

// busyTimeout is how long a statement waits for the application's lock.
const busyTimeout = 10 * time.Second

// A dialer opens a file that exists, and never creates one.
type dialer struct {
	path     string
	readOnly bool
}

func (c dialer) Driver() driver.Driver { return &sqlite.Driver{} }

func (c dialer) Connect(ctx context.Context) (driver.Conn, error) {
	file, err := os.Stat(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, model.SourceUnavailable.Issue("the SQLite file does not exist").
			WithHint("Correct the source's url. It is a path on the machine where Rootstream runs.").Transient()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, model.SourceUnavailable.Issue("the SQLite file cannot be reached: %v", failure.Err).Transient()
	}
	if err == nil && file.IsDir() {
		return nil, model.SourceUnavailable.Issue("the source's url names a folder").
			WithHint("Give the path of the SQLite file itself.").Transient()
	}
	if err == nil && file.Size() == 0 {
		// A copy over the file begins by emptying it, which must not be taken for the loss of its tables.
		return nil, model.SourceUnavailable.Issue("the SQLite file is empty").
			WithHint("If it is being restored, nothing needs doing. Otherwise correct the source's url.").Transient()
	}
	// Without _dqs=0, a quoted column that no longer exists would read as its own name.
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(c.path), "/"),
		RawQuery: fmt.Sprintf("mode=rw&_dqs=0&_pragma=busy_timeout(%d)", busyTimeout.Milliseconds()),
	}
	if c.readOnly {
		// Under mode=ro, a connection that closes last would leave the write-ahead log behind.
		uri.RawQuery += "&_pragma=query_only(1)"
	}
	opener, err := sqlite.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	usage := usageOf(c.path)
	usage.enter(ctx)
	conn, err := opener.Connect(ctx)
	if err != nil {
		usage.exit()
		return nil, err
	}
	opened := &connection{driverConn: conn.(driverConn), path: c.path, usage: usage}
	opened.handle = handleOf(opened.driverConn)
	opened.writerWaits = opened.handle.pendingLock()
	return opened, nil
}

type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

// A connection serves one transaction.
type connection struct {
	driverConn
	path   string
	usage  *usage
	handle handle
	// writerWaits reports whether another process is committing, or waiting to.
	writerWaits func() bool
	// stopWatching is set during a read outside WAL mode.
	stopWatching func()
}

// IsValid makes the pool close the connection, rather than hand it to the next in line.
func (c *connection) IsValid() bool { return false }

func (c *connection) Close() error {
	c.unwatch()
	return c.usage.close(c.driverConn)
}

func (c *connection) unwatch() {
	if c.stopWatching != nil {
		c.stopWatching()
		c.stopWatching = nil
	}
}

// refusal returns SQLite's own message, if err says that a statement is at fault.
func refusal(err error) (string, bool) {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok || failure.Code()&0xff != sqlite3.SQLITE_ERROR {
		return "", false
	}
	return strings.TrimPrefix(failure.Error(), "SQL logic error: "), true
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}

// classify gives the driver's errors a code and a hint. None is fatal: a file
// can come back, and a lock be released.
func classify(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	issue := model.SourceUnavailable.Issue("SQLite: %v", failure)
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		issue = issue.WithHint("Another program holds the file's lock. With PRAGMA journal_mode=WAL, " +
			"readers and a writer do not wait for each other.")
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_CANTOPEN:
		issue = issue.WithHint("Let Rootstream's user read the file and, to follow changes, write both the file and its folder.")
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		issue = issue.WithHint("Check that the source's url names a SQLite file that is neither damaged nor encrypted.")
	}
	return issue.Transient()
}
