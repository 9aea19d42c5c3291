package sourcetest

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func testClock(f *Fixture) {
	clock := &query.Clock{SQL: "CURRENT_TIMESTAMP", Column: f.Level("SELECT CURRENT_TIMESTAMP AS t").Columns[0]}
	read := func() model.Value {
		value, err := f.Source.Clock(f.T.Context(), Options, clock)
		f.Must(err)
		return value
	}
	first := read()
	f.Eventually("the clock has moved on", func() bool { return read() != first })
}
