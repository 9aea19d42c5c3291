package sourcetest

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// TryFirstRows is TryRows for the first rows of each key.
func (f *Fixture) TryFirstRows(level *query.Level, limit int, keys ...model.Key) ([][]string, error) {
	rows := make([][]string, len(keys))
	err := f.Source.Read(f.T.Context(), Options, func(tx source.Tx) error {
		return tx.FirstRows(f.T.Context(), level, keys, limit, func(index int, values [][]byte) error {
			rows[index] = append(rows[index], joined(values))
			return nil
		})
	})
	return rows, err
}

func testFirstRows(f *Fixture) {
	const statement = "SELECT l.order_id, l.sku AS row_rank, l.qty AS n FROM lines l -- a comment"
	for name, change := range map[string]func(*query.Level){
		"plain":   func(*query.Level) {},
		"grouped": func(l *query.Level) { l.Grouped = true },
		"keyed": func(l *query.Level) {
			l.Keyed = &query.Keyed{SQL: []string{statement + "\nWHERE l.order_id IN (SELECT w.k0 FROM ", " AS w)"}}
		},
	} {
		lines := f.Level(statement, "order_id")
		lines.OrderBy = []query.Order{{Column: "row_rank"}, {Column: "n", Descending: true}, {Column: "row_rank"}}
		change(lines)
		rows, err := f.TryFirstRows(lines, 2, `["x"]`, "[10]", "[404]", "[9]", "[9,9]", "[10]")
		f.Must(err)
		first := []string{`10,"kb",3`, `10,"kb",2`}
		f.Equal(name, rows, [][]string{nil, first, nil, {`9,"kb",1`}, nil, first})
		rows, err = f.TryFirstRows(lines, 1, "[10]")
		f.Must(err)
		f.Equal(name+", of one key", rows, [][]string{first[:1]})
	}

	unindexed := f.Level(selectLines, "sku", "qty")
	unindexed.OrderBy = []query.Order{{Column: "order_id", Descending: true}}
	f.Exec("INSERT INTO lines (id, order_id, sku, qty) VALUES (6, 11, 'kb', 1)")
	rows, err := f.TryFirstRows(unindexed, 1, `["kb",1]`, `["ms",5]`)
	f.Must(err)
	f.Equal("by two columns without an index", rows, [][]string{{`11,"kb",1`}, {`10,"ms",5`}})
}

// CheckFirstRowsSeek checks that only the first rows of each key are read where an index has their order. failing is a condition
// that fails the statement where r.id is over 100.
func CheckFirstRowsSeek(f *Fixture, failing string) {
	f.Exec("CREATE TABLE reviews (id int NOT NULL PRIMARY KEY, film int NOT NULL)",
		"INSERT INTO reviews WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i, i % 2 FROM n",
		"CREATE INDEX reviews_in_order ON reviews (film, id)", "ANALYZE reviews")
	level := f.Level("SELECT r.film, r.id FROM reviews r WHERE "+failing, "film")
	level.OrderBy = []query.Order{{Column: "id"}}
	rows, err := f.TryFirstRows(level, 2, "[0]", "[1]")
	f.Must(err)
	f.Equal("the first rows", rows, [][]string{{"0,2", "0,4"}, {"1,1", "1,3"}})
	if _, err := f.TryRows(level, "[0]"); err == nil {
		f.T.Error("the condition does not show which rows are read")
	}
}
