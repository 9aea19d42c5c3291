package postgres

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestFirstRowsSeek(t *testing.T) {
	sourcetest.CheckFirstRowsSeek(newShop(t).Fixture, "1 / CASE WHEN r.id > 100 THEN 0 ELSE 1 END IS NOT NULL")
}

func TestFirstRowsWithoutAnIndexScanOnce(t *testing.T) {
	s := newShop(t, "CREATE TABLE reviews AS SELECT i AS id, i % 1000 AS film FROM generate_series(1, 20000) i", "ANALYZE reviews")
	level := s.Level("SELECT film, id FROM reviews", "film")
	level.OrderBy = []query.Order{{Column: "id"}}
	counter := s.Level("SELECT 1 AS one, pg_stat_get_xact_numscans('reviews'::regclass) AS scans", "one")
	var keys []model.Key
	for i := range 200 {
		keys = append(keys, model.Key(fmt.Sprintf("[%d]", i)))
	}
	var rows, scans int
	s.Must(s.Source.Read(t.Context(), sourcetest.Options, func(tx source.Tx) error {
		s.Must(tx.FirstRows(t.Context(), level, keys, 2, func(int, [][]byte) error {
			rows++
			return nil
		}))
		return tx.Rows(t.Context(), counter, []model.Key{"[1]"}, func(_ int, values [][]byte) (err error) {
			scans, err = strconv.Atoi(string(values[1]))
			return err
		})
	}))
	s.Equal("rows and scans", []int{rows, scans}, []int{400, 1})
}
