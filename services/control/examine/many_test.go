package examine

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

type countingSource struct {
	source.Source
	lookups atomic.Int64
}

func (s *countingSource) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	s.lookups.Add(1)
	return s.Source.Lookup(ctx, tables, functions)
}

func TestTheTablesOfManyEntitiesAreLookedUpTogether(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := &model.Source{Type: "sqlite", URL: filepath.Join(t.TempDir(), "many.db"), EnableCapture: true}
	must(connectors.All.BindSource(settings))
	db, err := sql.Open("sqlite", settings.URL+"?_pragma=synchronous(off)")
	must(err)
	defer db.Close()
	var candidates []*Candidate
	add := func(name string) {
		table := &model.TableSource{Name: model.TableName{Name: name}}
		candidates = append(candidates, &Candidate{Definition: model.Entity{Name: name, Table: table}})
	}
	for n := range 40 {
		_, err := db.ExecContext(t.Context(), fmt.Sprintf("CREATE TABLE t%[1]d (id INTEGER PRIMARY KEY, c%[1]d TEXT)", n))
		must(err)
		add(fmt.Sprint("t", n))
	}
	add("missing")
	src, err := connectors.All.OpenSource(*settings)
	must(err)
	defer src.Close()
	counted := &countingSource{Source: src}
	must((&Examiner{Pipeline: &model.Pipeline{Name: "many", Source: settings}, Source: counted}).CheckAll(t.Context(), candidates))

	if lookups := counted.lookups.Load(); lookups != 2 {
		t.Errorf("the catalog was asked %d times, want once for all and once more for the missing table", lookups)
	}
	for n, c := range candidates[:40] {
		if c.Plan() == nil || c.Columns[1].Name != fmt.Sprint("c", n) {
			t.Errorf("%s has the columns %v and the issues %v", c.Definition.Name, c.Columns, c.Issues)
		}
	}
	if !model.HasErrors(candidates[40].Issues) {
		t.Error("the missing table has no error")
	}
}
