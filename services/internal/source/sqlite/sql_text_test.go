package sqlite

import "testing"

func TestCatalogListsIndexedExpressions(t *testing.T) {
	f := newFile(t, "wal", "CREATE TABLE t (id INTEGER PRIMARY KEY, mail TEXT UNIQUE)", "CREATE INDEX a ON t (substr(mail, 2) DESC, id)",
		"CREATE INDEX b ON t (id, upper(mail))", "CREATE INDEX c ON t (hex(mail)) WHERE id > 0")
	f.Equal("expressions", f.Table("t").IndexedExpressions, []string{"substr(mail, 2)"})
}
