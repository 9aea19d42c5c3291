package postgres

import (
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func BenchmarkRows(b *testing.B) {
	url := postgrestest.Database(b)
	app, settings := postgrestest.Open(b, url), model.Source{URL: url}
	sourcetest.BenchmarkRows(b, Open, settings, app)
}
