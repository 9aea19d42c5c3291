package analyze_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
)

// TestEffortIsBounded analyzes statements that keep the limits on their text, but whose work grows faster than their size.
func TestEffortIsBounded(t *testing.T) {
	// numbered repeats a pattern, whose %[1]d counts from 1 and whose %[2]d is one less.
	numbered := func(count int, pattern string) string {
		var all strings.Builder
		for i := range count {
			fmt.Fprintf(&all, pattern, i+1, i)
		}
		return all.String()
	}
	lateral := func(sql string) string {
		return "SELECT t.TrackId FROM Track t CROSS JOIN LATERAL (" + sql + " ORDER BY 1 LIMIT 2) x"
	}
	const window = ", row_number() OVER (PARTITION BY t0.GenreId + %[1]d) AS w%[1]d"
	const join = " JOIN Track t%[1]d ON t%[1]d.GenreId = t%[2]d.AlbumId"
	distinct := func(columns int) string {
		return lateral("SELECT DISTINCT Title" + numbered(columns, ", ArtistId + %[1]d AS c%[1]d") + " FROM Album WHERE AlbumId = t.AlbumId")
	}
	for _, c := range []struct {
		name, sql string
		refused   bool
	}{
		{"many windows", "SELECT t0.TrackId" + numbered(3000, window) + " FROM Track t0", true},
		{"some windows over some joins", "SELECT t0.TrackId" + numbered(30, window) + " FROM Track t0" + numbered(15, join), false},
		{"a very wide DISTINCT", distinct(4000), true},
		{"a wide DISTINCT", distinct(300), false},
		{"a row limit over many joins", lateral("SELECT t0.Name FROM Track t0" + numbered(250, join)), true},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := codes(musicStore(query.Postgres).analyze(t, entity("trackid", c.sql)).Issues)
			if strings.Contains(found, "LIMIT_EXCEEDED") != c.refused {
				t.Errorf("the issues are %q", found)
			}
		})
	}
}
