package tds_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/integration/standin/tds"
)

var intColumn = tds.Column{Name: "n", Type: tds.Type{Kind: tds.Int}}

func TestEncryption(t *testing.T) {
	const trusting = "encrypt=true;TrustServerCertificate=true"
	for _, test := range []struct {
		server             tds.Encryption
		client             string
		refused, encrypted bool
	}{
		{server: tds.EncryptionOptional, client: "encrypt=disable"},
		{server: tds.EncryptionOptional},
		{server: tds.EncryptionOptional, client: trusting, encrypted: true},
		{server: tds.EncryptionOptional, client: "encrypt=disable;packet size=512"},
		{server: tds.EncryptionOptional, client: trusting + ";packet size=32767", encrypted: true},
		{server: tds.EncryptionOptional, client: "encrypt=true", refused: true},
		{server: tds.EncryptionNone},
		{server: tds.EncryptionNone, client: trusting, refused: true},
		{server: tds.EncryptionRequired, encrypted: true},
		{server: tds.EncryptionRequired, client: "encrypt=disable", refused: true},
	} {
		t.Run(fmt.Sprint(test.server, " ", test.client), func(t *testing.T) {
			logins := make(chan tds.Login, 1)
			handler := script{batch: echo, login: func(l tds.Login) { logins <- l }}
			db := dial(t, listen(t, tds.Config{Handler: handler, Encryption: test.server}), test.client)
			want, got := strings.Repeat("naïve 😀 ", 20_000), ""
			err := db.QueryRow(want).Scan(&got)
			if test.refused {
				if err == nil || len(logins) > 0 {
					t.Fatal("the client was let in")
				}
				return
			}
			must(t, err)
			same(t, want, got)
			same(t, test.encrypted, await(t, logins).Encrypted)
		})
	}
}

func TestLogin(t *testing.T) {
	logins := make(chan tds.Login, 1)
	server := listen(t, tds.Config{Handler: script{login: func(l tds.Login) { logins <- l }}})
	must(t, dial(t, server, "database=shop;app name=till;workstation id=desk;ApplicationIntent=ReadOnly").Ping())
	same(t, tds.Login{
		User: user, Password: password, Database: "shop", Application: "till", Host: "desk", ReadOnly: true, SPID: 51,
	}, await(t, logins))
	same(t, []int32{18456}, numbers(dial(t, server, "password=wrong").Ping()))
	same(t, []int32{4060, 18456}, numbers(dial(t, server, "database=missing").Ping()))
}

// everyRequest runs a test of the same reply as a batch and as a call.
func everyRequest(t *testing.T, reply func(tds.Response) error, test func(t *testing.T, db *sql.DB, args ...any)) {
	db := connect(t, script{
		batch: func(_ context.Context, _ string, w tds.Response) error { return reply(w) },
		call:  func(_ context.Context, _ tds.Call, w tds.Response) error { return reply(w) },
	})
	t.Run("batch", func(t *testing.T) { test(t, db) })
	t.Run("call", func(t *testing.T) { test(t, db, 1) })
}

func TestRowCountsAddUp(t *testing.T) {
	everyRequest(t, func(w tds.Response) error {
		w.DoneCount(3)
		w.Done()
		w.Info(&tds.Error{Message: "between"})
		w.DoneCount(1 << 40)
		return nil
	}, func(t *testing.T, db *sql.DB, args ...any) {
		result, err := db.Exec("any text", args...)
		must(t, err)
		n, err := result.RowsAffected()
		must(t, err)
		same(t, int64(3+1<<40), n)
	})
}

func TestResultSetsThenError(t *testing.T) {
	everyRequest(t, func(w tds.Response) error {
		return errors.Join(
			sendValue(w, intColumn, int64(1)),
			w.Columns([]tds.Column{intColumn}),
			w.Row([]any{int64(2)}),
			fmt.Errorf("wrapped: %w", &tds.Error{Number: 8134, State: 3, Message: "Divide by zero", Line: 7}),
		)
	}, func(t *testing.T, db *sql.DB, args ...any) {
		rows, err := db.Query("any text", args...)
		must(t, err)
		defer rows.Close()
		var got []int
		for more := true; more; more = rows.NextResultSet() {
			for rows.Next() {
				var n int
				must(t, rows.Scan(&n))
				got = append(got, n)
			}
		}
		same(t, []int{1, 2}, got)
		e, _ := errors.AsType[mssql.Error](rows.Err())
		same(t, "8134 3 16 7 Divide by zero", fmt.Sprint(e.Number, e.State, e.Class, e.LineNo, " ", e.Message))
	})
}

func TestFatalErrorClosesTheConnection(t *testing.T) {
	closed := make(chan struct{})
	db := connect(t, script{
		batch:  func(context.Context, string, tds.Response) error { return &tds.Error{Number: 596, Class: 21} },
		closed: func() { close(closed) },
	})
	_, err := db.Exec("any text")
	same(t, []int32{596}, numbers(err))
	await(t, closed)
}

func TestTransactions(t *testing.T) {
	requests := make(chan tds.Transaction, 2)
	db := connect(t, script{transact: func(request tds.Transaction, w tds.Response) error {
		requests <- request
		map[tds.Action]func(){tds.Begin: w.Began, tds.Commit: w.Committed, tds.Rollback: w.RolledBack}[request.Action]()
		return nil
	}})
	for level, want := range map[sql.IsolationLevel]tds.Isolation{
		sql.LevelDefault: tds.KeepIsolation, sql.LevelReadCommitted: tds.ReadCommitted, sql.LevelSnapshot: tds.Snapshot,
	} {
		for action, end := range map[tds.Action]func(*sql.Tx) error{tds.Commit: (*sql.Tx).Commit, tds.Rollback: (*sql.Tx).Rollback} {
			tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
			must(t, err)
			_, err = tx.Exec("any text")
			must(t, err)
			must(t, end(tx))
			same(t, tds.Transaction{Action: tds.Begin, Isolation: want}, await(t, requests))
			same(t, tds.Transaction{Action: action}, await(t, requests))
		}
	}
}

func TestClientLearnsOfARollbackByTheServer(t *testing.T) {
	db := connect(t, script{
		transact: func(_ tds.Transaction, w tds.Response) error {
			w.Began()
			return nil
		},
		batch: func(_ context.Context, _ string, w tds.Response) error {
			w.Fail(&tds.Error{Number: 1205, Class: 13})
			w.RolledBack()
			return nil
		},
	})
	tx, err := db.Begin()
	must(t, err)
	_, err = tx.Exec("any text")
	same(t, []int32{1205}, numbers(err))
	if tx.Commit() == nil {
		t.Error("committed a transaction that was rolled back")
	}
}

func TestReusedConnectionIsReset(t *testing.T) {
	var resets atomic.Int32
	db := connect(t, script{reset: func() { resets.Add(1) }})
	for range 3 {
		must(t, db.Ping())
	}
	same(t, int32(3), resets.Load()) // the driver resets a new connection too
}

// stream sends rows until the client stops it.
func stream(w tds.Response) error {
	err := w.Columns([]tds.Column{intColumn})
	for i := int64(0); err == nil && i < 1<<30; i++ {
		err = w.Row([]any{i})
	}
	return err
}

func TestCancellingKeepsTheConnection(t *testing.T) {
	var logins atomic.Int32
	started := make(chan struct{})
	db := connect(t, script{
		login: func(tds.Login) { logins.Add(1) },
		call:  func(_ context.Context, _ tds.Call, w tds.Response) error { return stream(w) },
		batch: func(ctx context.Context, text string, w tds.Response) error {
			if text != "wait here" {
				return echo(ctx, text, w)
			}
			close(started)
			<-ctx.Done()
			return ctx.Err()
		},
	})

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-started
		cancel()
	}()
	if _, err := db.ExecContext(ctx, "wait here"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}

	rows, err := db.Query("many rows", 1)
	must(t, err)
	same(t, true, rows.Next())
	must(t, rows.Err())
	must(t, rows.Close())

	var got string
	must(t, db.QueryRow("still here").Scan(&got))
	same(t, "still here", got)
	same(t, int32(1), logins.Load())
}

func TestHangingUpFailsTheRunningRequest(t *testing.T) {
	for name, hangUp := range map[string]func(*tds.Server){
		"Disconnect": (*tds.Server).Disconnect,
		"Close":      func(s *tds.Server) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			started, closed, failed := make(chan struct{}), make(chan struct{}), make(chan error)
			server := listen(t, tds.Config{Handler: script{
				closed: func() { close(closed) },
				batch: func(ctx context.Context, _ string, _ tds.Response) error {
					close(started)
					<-ctx.Done()
					return nil
				},
			}})
			db := dial(t, server, "")
			go func() {
				_, err := db.Exec("wait here")
				failed <- err
			}()
			await(t, started)
			hangUp(server)
			await(t, closed)
			if await(t, failed) == nil {
				t.Error("the request succeeded")
			}
		})
	}
}

func BenchmarkRows(b *testing.B) {
	columns := []tds.Column{
		intColumn,
		{Type: tds.Type{Kind: tds.NVarChar, Length: 50}},
		{Type: tds.Type{Kind: tds.Decimal, Precision: 10, Scale: 2}},
		{Type: tds.Type{Kind: tds.DateTime2, Scale: 7}},
	}
	row := []any{int64(1000), "Theodor-Heuss-Straße 34", "13.86", at("2024-02-29T12:00:00Z")}
	db := connect(b, script{batch: func(_ context.Context, _ string, w tds.Response) error {
		err := w.Columns(columns)
		for i := 0; i < b.N && err == nil; i++ {
			err = w.Row(row)
		}
		return err
	}})
	b.ResetTimer()
	_, err := db.Exec("many rows")
	must(b, err)
}
