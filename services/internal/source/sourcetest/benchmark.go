package sourcetest

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// BenchmarkRows reads the children of a full batch of roots from an empty
// database, which it first fills through the application's connection.
func BenchmarkRows(b *testing.B, open source.Opener, settings model.Source, app *sql.DB) {
	const roots, batch, children = 20_000, 2_000, 5
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	_, err := app.Exec("CREATE TABLE lines (order_id int NOT NULL, line int NOT NULL, sku varchar(20), price decimal(10,2), " +
		"PRIMARY KEY (order_id, line))")
	must(err)
	var values []string
	for i := range roots * children {
		values = append(values, fmt.Sprintf("(%d, %d, 'sku-%d', 24.95)", i/children, i%children, i))
		if len(values) == 1000 {
			_, err := app.Exec("INSERT INTO lines VALUES " + strings.Join(values, ", "))
			must(err)
			values = nil
		}
	}
	opened, err := open(settings)
	must(err)
	defer opened.Close()
	level := &query.Level{SQL: "SELECT order_id, line, sku, price FROM lines", OrderBy: []query.Order{{Column: "line"}}}
	level.Columns, err = opened.ResultColumns(b.Context(), level.SQL)
	must(err)
	level.Match = []query.Match{{Column: level.Columns[0], Given: level.Columns[0]}}
	keys := make([]model.Key, batch)
	for i := range keys {
		keys[i] = model.Key(fmt.Sprintf("[%d]", i*roots/batch))
	}

	b.ReportAllocs()
	rows := 0
	for b.Loop() {
		must(opened.Read(b.Context(), Options, func(tx source.Tx) error {
			return tx.Rows(b.Context(), level, keys, func(int, [][]byte) error {
				rows++
				return nil
			})
		}))
	}
	if rows != b.N*batch*children {
		b.Fatalf("read %d rows in %d batches", rows, b.N)
	}
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
}
