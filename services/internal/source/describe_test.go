package source_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite"
)

func openShop(t *testing.T) source.Source {
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(wal)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT);
		CREATE TABLE lines (order_id INTEGER NOT NULL, n INTEGER NOT NULL, sku TEXT, PRIMARY KEY (order_id, n));
		INSERT INTO orders VALUES (1, 'a'); INSERT INTO lines VALUES (1, 1, 'secret'), (1, 2, 'secret')`); err != nil {
		t.Fatal(err)
	}
	src, err := sqlite.Open(model.Source{Type: "sqlite", URL: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { src.Close() })
	return src
}

func ordersWith(lines string, key ...string) *model.Entity {
	return &model.Entity{Name: "orders", Model: model.Model{Root: model.Level{
		Query: "SELECT id, note FROM orders",
		Children: []model.Level{{
			Name: "lines", Query: lines, Key: key, ParentLink: []model.Link{{ChildColumn: "order_id", ParentColumn: "id"}},
		}},
	}}}
}

func TestDescribe(t *testing.T) {
	const lines = "SELECT order_id, n, sku FROM lines"
	src := openShop(t)
	thorough := source.DescribeOptions{EnableCapture: true, CheckUniqueness: true, Hasher: new(model.Hasher)}
	for name, c := range map[string]struct {
		entity  *model.Entity
		options source.DescribeOptions
		mode    model.Mode
		first   model.Code
	}{
		"capture is off":          {ordersWith(lines), source.DescribeOptions{}, model.ModeSnapshotOnly, model.CaptureNotEnabled},
		"capture will be on":      {ordersWith(lines), thorough, model.ModeCDC, ""},
		"a duplicate key":         {ordersWith(lines, "sku"), thorough, model.ModeCDC, model.KeyNotUnique},
		"a duplicate, not sought": {ordersWith(lines, "sku"), source.DescribeOptions{EnableCapture: true}, model.ModeCDC, ""},
		"a structure error":       {ordersWith("DELETE FROM lines"), thorough, model.ModeNotAssessed, model.NotASelect},
		"an undeclared column":    {ordersWith(lines + ` WHERE rowid > 0`), thorough, model.ModeNotAssessed, model.SQLError},
	} {
		t.Run(name, func(t *testing.T) {
			analysis, err := source.Describe(t.Context(), src, c.entity, c.options)
			if err != nil {
				t.Fatal(err)
			}
			var first model.Issue
			if len(analysis.Issues) > 0 {
				first = analysis.Issues[0]
			}
			if analysis.Verdict.Mode != c.mode || first.Code != c.first || strings.Contains(first.Message, "secret") {
				t.Errorf("%s with %+v", analysis.Verdict.Mode, analysis.Issues)
			}
		})
	}
}

func TestDescribeNamesTheLevelThatTheDatabaseRefuses(t *testing.T) {
	src := openShop(t)
	for _, lines := range []string{"SELECT order_id, n, missing FROM lines", "SELECT order_id FROM missing"} {
		_, err := source.Describe(t.Context(), src, ordersWith(lines), source.DescribeOptions{})
		refusal, ok := errors.AsType[*source.SQLError](err)
		if !ok || !strings.Contains(refusal.Message, "missing") || !strings.HasPrefix(err.Error(), "level lines: ") {
			t.Errorf("%s: %v", lines, err)
		}
	}
}
