package rest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
)

// manyTables adds that many tables to the shop, and gives a file with an entity for each.
func (s *shop) manyTables(count int) string {
	var statements, entities strings.Builder
	for n := range count {
		fmt.Fprintf(&statements, "CREATE TABLE t%d (id INTEGER PRIMARY KEY, name TEXT);", n)
		fmt.Fprintf(&entities, "  - {name: t%[1]d, table: t%[1]d, target: {bucket: shop, keyMapping: {prefix: T%[1]d}}}\n", n)
	}
	s.exec("BEGIN;" + statements.String() + "COMMIT")
	return s.yaml(entities.String())
}

func TestABackupHasATablesColumnsOnceAndARestoreHasThemAll(t *testing.T) {
	s := newShop(newAPI(t))
	s.apply("", s.manyTables(1))
	want := s.env.Mirror.Views()[0].Entity.Columns
	backup := call[api.Backup](s.testAPI, "GET /backup", nil)
	equal(s.testAPI, "the mentions of a column", strings.Count(string(backup.Contents), `{"name":"name"`), 1)
	s.do("DELETE "+shopPath, nil)
	s.do("POST /restore", backup)
	equal(s.testAPI, "the columns", s.env.Mirror.Views()[0].Entity.Columns, want)
}
