package policy

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// maskOfContacts gives the mask of a root with one child level. Each has the columns id and mail, and mail is personal data.
func maskOfContacts(root map[string]model.FieldMapping, child model.Level) *Mask {
	id, mail := model.Column{Name: "id", Type: model.Type{Family: model.Integer}}, model.Column{Name: "mail"}
	level := query.Level{Name: "root", Columns: []model.Column{id, mail}, Key: []string{"id"}, Match: []query.Match{{Column: id, Given: id}}}
	below := level
	below.Name, below.Path, below.Cardinality = "contacts", "contacts", child.Cardinality
	level.Children = []query.Level{below}
	child.Name = "contacts"
	entity := &model.Entity{Fields: root}
	entity.Model = model.Model{Root: model.Level{Children: []model.Level{child}}, Options: model.Options{NestLabels: true}}
	columns := []query.ResultColumn{{Column: id}, {Column: mail, PersonalData: true}}
	analysis := &query.Analysis{Levels: []query.LevelReport{{Name: "root", Columns: columns}, {Name: "contacts", Columns: columns}}}
	return NewMask(document.NewLayout(entity, &query.Plan{Root: level}, &model.TargetKind{Holds: model.Documents}), analysis)
}

func TestAMaskFollowsTheShape(t *testing.T) {
	type fields = map[string]model.FieldMapping
	for name, c := range map[string]struct {
		root  fields
		child model.Level
		// stored is set for a body that an earlier definition may have written.
		stored bool
		// In body, each "secret" has to be masked, and nothing else.
		body, paths string
	}{
		"renamed and nested": {
			root:  fields{"mail": {Name: "own.mail"}, "contacts": {Name: "own.all"}},
			child: model.Level{Fields: fields{"mail": {Name: "id"}, "id": {Name: "mail"}}},
			body:  `{"id":1,"own":{"mail":"secret","all":[{"mail":1,"id":"secret"}]}}`, paths: "own.mail own.all[].id"},
		"values": {child: model.Level{Value: "mail"}, body: `{"contacts":["secret",null,{"a":"secret"}]}`, paths: "contacts[]"},
		"a value": {child: model.Level{Value: "mail", Cardinality: model.One},
			body: `{"contacts":{"a":"secret"}}`, paths: "contacts"},
		"harmless values":        {child: model.Level{Value: "id"}, stored: true, body: `{"contacts":[1,2]}`},
		"objects became values":  {child: model.Level{Value: "id"}, stored: true, body: `{"contacts":[{"a":"secret"}]}`, paths: "contacts[]"},
		"values became objects":  {stored: true, body: `{"contacts":["secret"]}`, paths: "contacts[]"},
		"a field became nested":  {root: fields{"id": {Name: "own.id"}}, stored: true, body: `{"own":"secret"}`, paths: "own"},
		"a field left an object": {root: fields{"id": {Name: "own.id"}}, stored: true, body: `{"own":{"id":1,"b":"secret"}}`, paths: "own.b"},
	} {
		mask := maskOfContacts(c.root, c.child)
		if c.stored {
			mask.hideUnknownFields()
		}
		got, paths, err := mask.Apply([]byte(c.body))
		want := strings.NewReplacer(`{"a":"secret"}`, maskedValue, `"secret"`, maskedValue).Replace(c.body)
		if err != nil || string(got) != want || strings.Join(paths, " ") != c.paths {
			t.Errorf("%s: got %s at %q, %v; want %s at %q", name, got, paths, err, want, c.paths)
		}
	}
}
