// Package sql_test follows SQL as people write it, through the built binary: the views of two sample databases, and T-SQL's constructs.
package sql_test

import (
	"flag"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

var (
	whole  = flag.Bool("whole", false, "keep all rows of the sample databases")
	rounds = flag.Int("rounds", 1, "how often to make each change")
)

func TestMain(m *testing.M) { rig.Main(m) }

// entity is a Query entity with a root alone, and default options.
func entity(name, query string, key ...string) *rig.Entity {
	return &rig.Entity{Name: name, Prefix: "DOC", Root: rig.Level{Query: query, Key: key}}
}

// view is the entity that selects all of a view.
func view(name string, key ...string) *rig.Entity {
	return entity(strings.ToLower(strings.ReplaceAll(name, " ", "_")), `SELECT * FROM "`+name+`"`, key...)
}

// A script is changes to a source, each a transaction whose statements are divided by semicolons.
//
// In a change, {n} is a number that no other has. Any other {name} is a seeded choice among the values that
// the query of that name gives. That query may use the names that come before it in the change.
type script struct {
	choices map[string]string
	changes []string
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// follow starts the pipeline and makes each change. It compares after each one, so that no change makes up for a root that another missed.
func (s script) follow(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	random := rand.New(rand.NewPCG(rig.Seed(t), 0))
	p.Apply()
	compare(t, p, "the snapshot")
	first := map[*rig.Entity]map[string]rig.Stored{}
	for _, e := range p.Entities {
		first[e] = p.Read(e)
	}
	for i := range *rounds * len(s.changes) {
		chosen := map[string]string{"{n}": strconv.Itoa(2000 + i)}
		change := s.fill(t, p.Source, s.changes[i%len(s.changes)], chosen, random)
		commit(t, p.Source, change)
		compare(t, p, change)
	}
	for _, e := range p.Entities {
		if len(first[e]) == 0 || reflect.DeepEqual(first[e], p.Read(e)) {
			t.Errorf("%s began with %d documents, and none of them changed", e.Name, len(first[e]))
		}
	}
}

func (s script) fill(t *testing.T, source *rig.Source, text string, chosen map[string]string, random *rand.Rand) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if _, ok := chosen[name]; !ok {
			query := s.fill(t, source, s.choices[strings.Trim(name, "{}")], chosen, random)
			values := column(t, source, query+" ORDER BY 1")
			chosen[name] = values[random.IntN(len(values))]
		}
		return chosen[name]
	})
}

func column(t *testing.T, source *rig.Source, query string) (values []string) {
	rows, err := source.DB.Query(query)
	if err != nil {
		t.Fatalf("%v in %s", err, query)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		rig.Must(t, rows.Scan(&value))
		values = append(values, value)
	}
	rig.Must(t, rows.Err())
	if values == nil {
		t.Fatalf("no rows from %s", query)
	}
	return values
}

// commit makes a change, whose last statement must find a row.
func commit(t *testing.T, source *rig.Source, change string) {
	tx, err := source.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = tx.Rollback() }()
	var changed int64
	for statement := range strings.SplitSeq(change, ";") {
		result, err := tx.Exec(statement)
		if err != nil {
			t.Fatalf("%v in %s", err, statement)
		}
		changed, err = result.RowsAffected()
		rig.Must(t, err)
	}
	if changed == 0 {
		t.Fatalf("no row was changed by %s", change)
	}
	rig.Must(t, tx.Commit())
}

// compare is Converge, but reports every entity that differs.
func compare(t *testing.T, p *rig.Pipeline, after string) {
	t.Helper()
	if waited := p.Try("wait", p.Name, "--timeout", rig.Patience.String()); waited.Status != 0 {
		t.Fatalf("after %s\n%s%s", after, waited.Out, waited.Err)
	}
	for _, e := range p.Entities {
		if difference := p.Difference(e); difference != "" {
			t.Error(difference)
		}
	}
	if t.Failed() {
		t.Fatalf("after %s", after)
	}
}
