package tds_test

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	mssql "github.com/microsoft/go-mssqldb"
	"go.uber.org/goleak"

	"github.com/rootstream/rootstream/integration/standin/tds"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	user     = "reader"
	password = "pässwörd1"
)

// script is a handler and its sessions, made of the functions that a test needs.
type script struct {
	login    func(tds.Login)
	batch    func(context.Context, string, tds.Response) error
	call     func(context.Context, tds.Call, tds.Response) error
	transact func(tds.Transaction, tds.Response) error
	reset    func()
	closed   func()
}

func (s script) Login(_ context.Context, login tds.Login) (tds.Session, error) {
	switch {
	case login.User != user || login.Password != password:
		return nil, tds.LoginFailed(login.User)
	case login.Database != "" && login.Database != s.Database():
		return nil, tds.CannotOpenDatabase(login.Database, login.User)
	case s.login != nil:
		s.login(login)
	}
	return s, nil
}

func (s script) Database() string { return "shop" }

func (s script) Batch(ctx context.Context, text string, w tds.Response) error {
	if s.batch == nil {
		return nil
	}
	return s.batch(ctx, text, w)
}

func (s script) Call(ctx context.Context, call tds.Call, w tds.Response) error {
	return s.call(ctx, call, w)
}

func (s script) Transact(_ context.Context, request tds.Transaction, w tds.Response) error {
	return s.transact(request, w)
}

func (s script) Reset(bool) error {
	if s.reset != nil {
		s.reset()
	}
	return nil
}

func (s script) Close() {
	if s.closed != nil {
		s.closed()
	}
}

func listen(t testing.TB, config tds.Config) *tds.Server {
	t.Helper()
	server, err := tds.Listen(config)
	must(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// dial opens a pool of one connection. Options override the defaults before them.
func dial(t testing.TB, server *tds.Server, options string) *sql.DB {
	t.Helper()
	host, port, err := net.SplitHostPort(server.Addr())
	must(t, err)
	db, err := sql.Open("sqlserver", "server="+host+";port="+port+";user id="+user+";password="+password+";"+options)
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db
}

func connect(t testing.TB, s script) *sql.DB {
	t.Helper()
	return dial(t, listen(t, tds.Config{Handler: s}), "")
}

// sendValue sends a result set of one row and one column.
func sendValue(w tds.Response, column tds.Column, value any) error {
	if err := w.Columns([]tds.Column{column}); err != nil {
		return err
	}
	if err := w.Row([]any{value}); err != nil {
		return err
	}
	w.DoneCount(1)
	return nil
}

// echo answers a batch with its own text.
func echo(_ context.Context, text string, w tds.Response) error {
	return sendValue(w, tds.Column{Name: "text", Type: tds.Type{Kind: tds.NVarChar, Length: tds.Max}}, text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// numbers lists the server's error numbers in err.
func numbers(err error) []int32 {
	var all []int32
	e, _ := errors.AsType[mssql.Error](err)
	for _, part := range e.All {
		all = append(all, part.Number)
	}
	return all
}
