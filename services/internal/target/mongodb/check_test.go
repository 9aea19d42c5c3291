package mongodb_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/mongodb"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

func codesOf(issues []model.Issue) []model.Code {
	return lists.Map(issues, func(issue model.Issue) model.Code { return issue.Code })
}

// withLines gives the entity a child level with one field.
func (p *place) withLines(name string, t model.Type) *place {
	line := document.Node{Members: []document.Node{{Name: name, Type: t}}}
	p.spec.Body.Members = append(p.spec.Outline().Members, document.Node{Name: "lines", Item: &line})
	return p
}

const ttlIndex = `{"createIndexes": "items", "indexes": [{"name": "old", "key": {"%s": 1}, "expireAfterSeconds": 0}]}`

func TestCollectionsThatWouldLoseDocumentsAreRefused(t *testing.T) {
	for command, want := range map[string]model.Code{
		`{"create": "items", "capped": true, "size": 4096}`:                          model.TargetExpiresDocuments,
		fmt.Sprintf(ttlIndex, "lines.due"):                                           model.TargetExpiresDocuments,
		`{"create": "items", "viewOn": "other", "pipeline": []}`:                     model.InvalidDefinition,
		`{"create": "items", "timeseries": {"timeField": "at"}}`:                     model.InvalidDefinition,
		`{"create": "items", "collation": {"locale": "en", "strength": 2}}`:          model.InvalidDefinition,
		`{"create": "items", "collation": {"locale": "simple"}}`:                     "",
		`{"create": "items", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`: "",
		fmt.Sprintf(ttlIndex, "name"):                                                "",
	} {
		p := newPlace(t).withLines("due", model.Type{Family: model.Date})
		p.run(command)
		issues, err := p.check(), p.Prepare(t.Context(), p.spec)
		if want == "" {
			if len(issues) > 0 || err != nil {
				t.Errorf("%s: Check gave %v, and Prepare %v", command, issues, err)
			}
		} else if !slices.Equal(codesOf(issues), []model.Code{want}) || !model.HasErrors(issues) || !model.HasCode(err, want) {
			t.Errorf("%s: Check gave %v, and Prepare %v; want %s", command, issues, err, want)
		}
	}
}

func TestATTLIndexThatIsAddedLaterIsALossUntilItIsDropped(t *testing.T) {
	p := newPlace(t).withLines("due", model.Type{Family: model.Date})
	marker := p.prepared().Destination.(target.Marker)
	mark, _, err := marker.Mark(t.Context(), "")
	must(t, err)
	p.run(fmt.Sprintf(ttlIndex, "lines.due"))
	mark, loss, err := marker.Mark(t.Context(), mark)
	if loss == "" || err != nil {
		t.Fatalf("got the loss %q, %v", loss, err)
	}
	if _, _, err := marker.Mark(t.Context(), mark); !model.HasCode(err, model.TargetExpiresDocuments) || model.IsFatal(err) {
		t.Errorf("while the index is there, got %v", err)
	}
	p.run(`{"dropIndexes": "items", "index": "old"}`)
	if _, loss, err := marker.Mark(t.Context(), mark); loss == "" || err != nil {
		t.Errorf("after the index, got the loss %q, %v", loss, err)
	}
}

func TestNamesThatMongoDBCannotTake(t *testing.T) {
	p := newPlace(t)
	refused := func(what string, want model.Code) {
		t.Helper()
		issues, err := p.check(), p.Prepare(t.Context(), p.spec)
		if !slices.Equal(codesOf(issues), []model.Code{want}) || !model.HasErrors(issues) || !model.IsFatal(err) {
			t.Errorf("%q: Check gave %v, and Prepare %v", what, issues, err)
		}
	}
	for _, name := range []string{"_id", "$price", "a.b", "a\x00", ""} {
		p.spec.Body.Members = []document.Node{{Name: name}}
		refused(name, model.UnsupportedByConnector)
	}
	p.spec.Body.Members = nil
	p.withLines("$price", model.Type{})
	refused("lines.$price", model.UnsupportedByConnector)
	p.spec.Body.Members = nil
	if issues := p.withLines("_id", model.Type{}).withLines("US$", model.Type{}).check(); len(issues) > 0 {
		t.Errorf("good names gave %v", issues)
	}
	for _, name := range []string{"", "a$b", "system.users", ".a", "a\x00", strings.Repeat("a", 255)} {
		p.spec.Destination.Collection = name
		refused(name, model.InvalidDefinition)
	}
	if names, err := p.db.ListCollectionNames(t.Context(), bson.D{}); err != nil || len(names) > 0 {
		t.Errorf("the database has %v, %v", names, err)
	}
}

func TestWarnings(t *testing.T) {
	p := newPlace(t).withLines("at", model.Type{Name: "datetime2(7)", Family: model.DateTime, Scale: 7})
	p.run(`{"create": "items", "validator": {"name": {"$ne": "bad"}}}`)
	p.run(uniqueNames)
	issues := p.check()
	if want := []model.Code{model.TargetColumnAsText, model.TargetConstraint, model.TargetConstraint}; !slices.Equal(codesOf(issues), want) ||
		model.HasErrors(issues) {
		t.Errorf("got %v", issues)
	}
}

func TestBadSettingsAreRefusedWithoutTheSecret(t *testing.T) {
	for _, settings := range []model.Target{
		{URL: "postgres://u:hunter2@127.0.0.1/shop"},
		{URL: "mongodb://u:hunter2@127.0.0.1"},
		{URL: "mongodb://u:hunter2@127.0.0.1/admin"},
		{URL: "mongodb://u:hunter2@127.0.0.1/a.b"},
		{URL: "mongodb://u:a@hunter2@127.0.0.1/shop"},
		{URL: "mongodb://u:a/hunter2@127.0.0.1/shop"},
		{URL: "mongodb://u:hunter2%zz@127.0.0.1/shop"},
		{URL: "mongodb://u:hunter2/shop"},
		{URL: "mongodb://127.0.0.1/shop?tls=hunter2"},
		{URL: "mongodb://127.0.0.1/shop", Password: "hunter2"},
		{URL: "mongodb://127.0.0.1/shop", CAFile: "hunter2"},
	} {
		_, err := mongodb.Open(settings)
		if !model.HasCode(err, model.ConnectionInvalid) || strings.Contains(fmt.Sprintf("%+v", model.IssueOf(err, "")), "hunter2") {
			t.Errorf("%+v gave %v", settings, err)
		}
	}
}

// leastPrivileges are those of docs/mongodb.md.
var leastPrivileges = []struct{ collection, action string }{
	{"items", "find"}, {"items", "insert"}, {"items", "update"}, {"items", "remove"}, {"items", "listIndexes"}, {"", "listCollections"},
}

func TestTheLeastPrivilegesSufficeAndEachIsNeeded(t *testing.T) {
	const password = "p@ss:/ word%+"
	p := newPlace(t)
	grantAllBut := func(command string, leftOut int) {
		var privileges []string
		for i, privilege := range leastPrivileges {
			if i != leftOut {
				privileges = append(privileges, fmt.Sprintf(`{"resource": {"db": %q, "collection": %q}, "actions": [%q]}`,
					p.db.Name(), privilege.collection, privilege.action))
			}
		}
		p.run(fmt.Sprintf(`{%q: "writer", "roles": [], "privileges": [%s]}`, command, strings.Join(privileges, ",")))
	}
	grantAllBut("createRole", -1)
	p.run(`{"createUser": "app", "pwd": "` + password + `", "roles": ["writer"]}`)
	anonymous := p.server.URLFor(nil, p.db.Name())
	for _, settings := range []model.Target{{URL: anonymous}, {URL: p.server.URLFor(url.UserPassword("app", "hunter2"), p.db.Name())}} {
		err := open(t, settings).Ping(t.Context())
		if !model.HasCode(err, model.AuthenticationFailed) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a wrong login gave %v", err)
		}
	}

	p.Target = open(t, model.Target{URL: anonymous, Username: "app", Password: password})
	for i, privilege := range leastPrivileges {
		grantAllBut("updateRole", i)
		issues := p.check()
		if len(issues) != 1 || issues[0].Code != model.AuthenticationFailed || !strings.Contains(issues[0].Hint, privilege.action) {
			t.Errorf("without %s, Check gave %v", privilege.action, issues)
		}
	}

	grantAllBut("updateRole", -1)
	must(t, p.Ping(t.Context()))
	if issues := p.check(); len(issues) > 0 {
		t.Fatal(issues)
	}
	f := p.prepared()
	p.run(uniqueNames)
	f.Writes(target.Written, targettest.Item(1, "a"), targettest.Item(2, "b"), targettest.Item(3, "c"))
	f.Writes(target.Written, targettest.Item(1, "b"), targettest.Item(2, "a"), targettest.Item(3, "d"))
	f.Writes(target.Deleted, targettest.Gone(3))
	_, _, err := f.Destination.(target.Marker).Mark(t.Context(), "")
	must(t, err)
	_, err = f.Destination.(target.Positioner).Position(t.Context())
	must(t, err)
	_, err = p.Target.(target.Identifier).Identify(t.Context(), p.spec.Destination)
	must(t, err)
	must(t, f.Empty(t.Context(), "", nil))
	f.Lists("")

	grantAllBut("updateRole", 1)
	_, err = f.Write(t.Context(), target.Batch{Documents: targettest.Items(1, "hunter2")})
	if !model.HasCode(err, model.AuthenticationFailed) || model.IsFatal(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a privilege that was withdrawn gave %v", err)
	}
}
