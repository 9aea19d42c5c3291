package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func BenchmarkRows(b *testing.B) {
	path := filepath.Join(b.TempDir(), "shop.db")
	app, settings := application(b, path, "wal"), model.Source{URL: path}
	sourcetest.BenchmarkRows(b, Open, settings, app)
}
