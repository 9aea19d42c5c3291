package sqlite

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// application opens the file as another program would.
func application(t testing.TB, path, journal string) *sql.DB {
	t.Helper()
	const pragmas = "_pragma=busy_timeout(60000)&_pragma=synchronous(0)&_pragma=foreign_keys(1)"
	uri := url.URL{Scheme: "file", Path: path, RawQuery: pragmas + "&_pragma=journal_mode(" + journal + ")"}
	db, err := sql.Open("sqlite", uri.String())
	if err == nil {
		db.SetMaxOpenConns(1)
		err = db.Ping()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func transaction(db *sql.DB, statements ...string) error {
	if len(statements) == 1 {
		_, err := db.Exec(statements[0])
		return err
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.Exec(statement); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

// A file is a fixture with the application's own connection.
type file struct {
	*sourcetest.Fixture
	path string
	app  *sql.DB
}

func create(t *testing.T, journal string) (sourcetest.Database, *sql.DB) {
	path := filepath.Join(t.TempDir(), "a shop? 100% #1.db")
	app := application(t, path, journal)
	return sourcetest.Database{
		Open:         Open,
		Settings:     model.Source{Type: "sqlite", URL: path, Limits: model.Limits{PollInterval: 5 * time.Millisecond}},
		Exec:         func(statements ...string) error { return transaction(app, statements...) },
		CaselessText: "text COLLATE NOCASE",
		BreakLines:   "DROP TRIGGER rootstream_delete_lines",
		Kept: func() (count int, err error) {
			err = app.QueryRow(`SELECT (SELECT count(*) FROM sqlite_schema WHERE type = 'trigger') + (SELECT count(*) FROM rootstream_log)
				+ (SELECT count(*) FROM rootstream_subscribers)`).Scan(&count)
			return count, err
		},
		Widen: []string{
			"ALTER TABLE lines RENAME qty TO narrow", "ALTER TABLE lines ADD qty bigint",
			"UPDATE lines SET qty = narrow", "ALTER TABLE lines DROP narrow",
		},
	}, app
}

func newFile(t *testing.T, journal string, statements ...string) *file {
	d, app := create(t, journal)
	f := &file{Fixture: sourcetest.New(t, d), path: d.Settings.URL, app: app}
	f.Exec(statements...)
	return f
}

func (f *file) count(from string) (n int) {
	f.T.Helper()
	f.Must(f.app.QueryRow("SELECT count(*) FROM " + from).Scan(&n))
	return n
}

func TestContract(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Database {
		d, _ := create(t, "wal")
		return d
	})
}

func TestSettingsThatCannotWork(t *testing.T) {
	for _, path := range []string{"", ":memory:", "file:shop.db?mode=rwc", "sqlite:///shop.db", "a\x00b"} {
		if _, err := Open(model.Source{URL: path}); !model.HasCode(err, model.ConnectionInvalid) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func TestWhatIsNoDatabaseIsAnErrorAndIsLeftAlone(t *testing.T) {
	folder := t.TempDir()
	missing, letter := filepath.Join(folder, "missing.db"), filepath.Join(folder, "letter.txt")
	const text = "This is a letter, and long enough to be taken for the header of something else."
	if err := os.WriteFile(letter, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, cause := range map[string]string{missing: "does not exist", letter: "not a database", folder: "a folder"} {
		f := sourcetest.New(t, sourcetest.Database{Open: Open, Settings: model.Source{URL: path}})
		err := f.Source.Ping(t.Context())
		f.Fails(err, model.SourceUnavailable, false)
		f.Equal(err.Error()+" names the cause", strings.Contains(err.Error(), cause), true)
		f.Fails(f.Source.Enable(t.Context(), []model.TableName{{Name: "t"}}), model.SourceUnavailable, false)
	}
	if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the missing file: %v", err)
	}
	if now, _ := os.ReadFile(letter); string(now) != text {
		t.Error("the other file was changed")
	}
}
