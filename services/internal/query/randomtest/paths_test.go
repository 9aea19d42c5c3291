package randomtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A document is compared as the set of its paths: each row with the rows that it
// hangs on. PostgreSQL joins the levels, so every link compares as it does there.

// pathsStatement gives each path's document id, whether different rows have that id or its key, and its rows by level.
func pathsStatement(root *model.Level) string {
	var with, selects, id, sameKey []string
	for _, label := range root.Key {
		id = append(id, "trim(to_json(ALIAS."+label+") #>> '{}')")
		sameKey = append(sameKey, "other."+label+" = "+root.Name+"."+label)
	}
	idOf := func(alias string) string {
		return "(" + strings.ReplaceAll(strings.Join(id, " || '::' || "), "ALIAS", alias) + `) COLLATE "C"`
	}
	contested := fmt.Sprintf("EXISTS (SELECT FROM %[1]s other WHERE (%s OR %s = %s) AND to_jsonb(other) <> to_jsonb(%[1]s))",
		root.Name, strings.Join(sameKey, " AND "), idOf("other"), idOf(root.Name))
	var visit func(level *model.Level, from string, path []string)
	visit = func(level *model.Level, from string, path []string) {
		path = append(slices.Clip(path), fmt.Sprintf("'%[1]s', to_json(%[1]s)", level.Name))
		with = append(with, level.Name+" AS MATERIALIZED ("+revealed.Replace(level.Query)+")")
		selects = append(selects, fmt.Sprintf("SELECT %s, %s, json_build_object(%s)::text FROM %s WHERE %[1]s IS NOT NULL",
			idOf(root.Name), contested, strings.Join(path, ", "), from))
		for i, child := range level.Children {
			var on []string
			for _, link := range child.ParentLink {
				on = append(on, level.Name+"."+link.ParentColumn+" = "+child.Name+"."+link.ChildColumn)
			}
			visit(&level.Children[i], from+" JOIN "+child.Name+clause(" ON ", on), path)
		}
	}
	visit(root, root.Name, nil)
	return "WITH " + strings.Join(with, ", ") + " " + strings.Join(selects, " UNION ")
}

type (
	// A row's numbers are float64, which holds the palettes' exactly enough.
	row   = map[string]any
	paths = map[string]bool
)

// describeRow leaves out a row's children.
func describeRow(level *model.Level, fields row) string {
	fields = maps.Clone(fields)
	for _, child := range level.Children {
		delete(fields, child.Name)
	}
	text, _ := json.Marshal(fields) // It came from JSON.
	return level.Name + ownSpelling.Replace(string(text))
}

func addStored(to paths, above string, level *model.Level, fields row) {
	path := above + describeRow(level, fields)
	to[path] = true
	for i, child := range level.Children {
		for _, item := range fields[child.Name].([]any) {
			addStored(to, path, &level.Children[i], item.(row))
		}
	}
}

func describePath(level *model.Level, rows map[string]row) string {
	path := describeRow(level, rows[level.Name])
	for i, child := range level.Children {
		if rows[child.Name] != nil {
			path += describePath(&level.Children[i], rows)
		}
	}
	return path
}

// expected gives the documents by id. One that different rows contest is a data error, and is nil.
func (r *deployed) expected() map[string]paths {
	rows, err := r.Query(pathsStatement(&r.root))
	rig.Must(r.t, err)
	defer rows.Close()
	documents := map[string]paths{}
	for rows.Next() {
		var id, text string
		var contested bool
		var path map[string]row
		rig.Must(r.t, rows.Scan(&id, &contested, &text))
		rig.Must(r.t, json.Unmarshal([]byte(text), &path))
		id = ownSpelling.Replace(id)
		if _, seen := documents[id]; contested {
			documents[id] = nil
		} else if !seen {
			documents[id] = paths{}
		}
		if documents[id] != nil {
			documents[id][describePath(&r.root, path)] = true
		}
	}
	rig.Must(r.t, rows.Err())
	return documents
}

// compare demands the right document of each root, and no other. It counts them.
func (r *deployed) compare(stored map[string]rig.Stored) (compared int) {
	r.t.Helper()
	want, got := r.expected(), map[string]paths{}
	for id, document := range stored {
		var fields row
		rig.Must(r.t, json.Unmarshal(document.Body, &fields))
		got[id] = paths{}
		addStored(got[id], "", &r.root, fields)
	}
	for id, document := range want {
		if document == nil {
			delete(want, id)
			delete(got, id)
		}
	}
	if difference := cmp.Diff(want, got); difference != "" {
		r.t.Fatalf("%s (-source +target):\n%s\nmodel %+v\n%s", r.name, difference, r.root, r.testbed)
	}
	return len(want)
}
