package sql_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/rootstream/rootstream/integration/rig"
)

var singly = flag.Bool("singly", false, "compare an application's documents after each change, and not after every second one")

// Each folder of testdata is an application: its tables with some rows, the models that its developer would write, and changes to
// every table, a transaction a line. The models were written with no regard to what is easy to follow, and then rid of
// what Rootstream refuses or the SQL Server stand-in lacks.
func TestApplicationsModelsAreFollowed(t *testing.T) {
	t.Parallel()
	for folder, open := range map[string]func(testing.TB) *rig.Source{
		"helpdesk": rig.Postgres, "warehouse": rig.SQLServer, "podcast": rig.SQLite,
		"market": rig.Postgres, "clinic": rig.SQLServer, "recipes": rig.SQLite,
	} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			source := open(t)
			entities, changes := loadApplication(t, source, filepath.Join("testdata", folder))
			if !*singly {
				changes = inPairs(changes)
			}
			script{changes: changes}.follow(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entities...))
		})
	}
}

func inPairs(changes []string) (pairs []string) {
	for pair := range slices.Chunk(changes, 2) {
		pairs = append(pairs, strings.Join(pair, ";"))
	}
	return pairs
}

// A writtenLevel is a level as a pipeline file has it.
type writtenLevel struct {
	Name        string         `json:"name,omitempty"`
	Query       string         `json:"query"`
	Key         []string       `json:"key,omitempty"`
	ParentLink  []string       `json:"parentLink,omitempty"`
	Cardinality string         `json:"cardinality,omitempty"`
	Value       string         `json:"value,omitempty"`
	Limit       int            `json:"limit,omitempty"`
	Children    []writtenLevel `json:"children,omitempty"`
}

// A writtenModel is a root level, with its entity's name and settings.
type writtenModel struct {
	Root         writtenLevel `json:",inline"`
	RefreshAllOn []string     `json:"refreshAllOn"`
}

// loadApplication creates a folder's tables, and gives its entities and its changes.
func loadApplication(t *testing.T, source *rig.Source, folder string) (entities []*rig.Entity, changes []string) {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(folder, name))
		rig.Must(t, err)
		return strings.TrimSpace(string(data))
	}
	source.Exec(strings.Split(read("schema.sql"), ";\n")...)
	var models []writtenModel
	rig.Must(t, yaml.UnmarshalWithOptions([]byte(read("models.yaml")), &models, yaml.Strict()))
	for _, m := range models {
		entities = append(entities, m.entity(t, source))
	}
	return entities, strings.Split(read("changes.sql"), "\n")
}

// entity gives the product the model as it is written, and tells the oracle what that leaves unsaid.
func (m writtenModel) entity(t *testing.T, source *rig.Source) *rig.Entity {
	root := m.Root
	root.Name = ""
	e := &rig.Entity{Name: m.Root.Name, Prefix: "DOC", Root: root.spelledOut(t, source), Settings: rig.Settings{"root": root}}
	e.Canonical = root.sortUnordered
	if m.RefreshAllOn != nil {
		e.Settings["refreshAllOn"] = m.RefreshAllOn
	}
	return e
}

// spelledOut gives the level for the oracle. Where a model of these applications declares no key, the key is the first column.
func (l writtenLevel) spelledOut(t *testing.T, source *rig.Source) rig.Level {
	level := rig.Level{Name: l.Name, Query: l.Query, One: l.Cardinality == "ONE", Value: l.Value, Limit: l.Limit, Repeats: true}
	labels, key := labelsOf(t, source, l.Query), l.Key
	if key == nil {
		key = labels[:1]
	}
	if l.ParentLink == nil {
		level.Key = key
	}
	for _, written := range l.Children {
		child := written.spelledOut(t, source)
		for i, label := range written.ParentLink {
			if !slices.Contains(labels, label) {
				label += "=" + key[i]
			}
			child.Link = append(child.Link, label)
		}
		level.Children = append(level.Children, child)
	}
	return level
}

func labelsOf(t *testing.T, source *rig.Source, query string) []string {
	rows, err := source.DB.Query(query)
	if err != nil {
		t.Fatalf("%v in %s", err, query)
	}
	defer rows.Close()
	labels, err := rows.Columns()
	rig.Must(t, cmp.Or(err, rows.Err()))
	return labels
}

var innermostParentheses = regexp.MustCompile(`\([^()]*\)`)

// isOrdered reports whether the level's statement has an ORDER BY of its own. All the rows of TOP 1 WITH TIES tie in theirs.
func (l writtenLevel) isOrdered() bool {
	query := l.Query
	for innermostParentheses.MatchString(query) {
		query = innermostParentheses.ReplaceAllString(query, "")
	}
	return strings.Contains(strings.ToUpper(query), "ORDER BY") && !strings.Contains(query, "TOP 1 WITH TIES")
}

// sortUnordered sorts the arrays of the levels below whose statements leave the order open.
func (l writtenLevel) sortUnordered(row map[string]any) {
	for _, child := range l.Children {
		items, isArray := row[child.Name].([]any)
		if !isArray {
			items = []any{row[child.Name]}
		}
		for _, item := range items {
			if fields, ok := item.(map[string]any); ok {
				child.sortUnordered(fields)
			}
		}
		if !child.isOrdered() {
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
}
