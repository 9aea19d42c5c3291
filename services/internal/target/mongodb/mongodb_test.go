package mongodb_test

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/mongodb"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A place is a database of one test, and a target that leads there. Its entity writes the collection items.
type place struct {
	target.Target
	t      *testing.T
	server *mongotest.Server
	db     *mongo.Database
	items  *mongo.Collection
	spec   target.Spec
}

func newPlace(t *testing.T) *place { return placeOn(t, mongotest.Shared(t)) }

func placeOn(t *testing.T, server *mongotest.Server) *place {
	p := &place{t: t, server: server, db: server.NewDatabase(), spec: targettest.Spec()}
	p.items, p.spec.Destination.Collection = p.db.Collection("items"), "items"
	p.Target = open(t, model.Target{URL: p.url()})
	return p
}

// url gives the target the database's name as its application's, by which a fail point picks it out.
func (p *place) url() string { return p.server.URL(p.db.Name()) + "&appName=" + p.db.Name() }

func open(t *testing.T, settings model.Target) target.Target {
	t.Helper()
	opened, err := mongodb.Open(settings)
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return opened
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *place) prepared() targettest.Fixture { return targettest.Prepared(p.t, p.Target, p.spec) }

// run runs a command that is written in Extended JSON, as the user who may do everything.
func (p *place) run(command string) { p.t.Helper(); p.runIn(p.db, command) }

func (p *place) runIn(db *mongo.Database, command string) {
	p.t.Helper()
	var parsed bson.D
	must(p.t, bson.UnmarshalExtJSON([]byte(command), false, &parsed))
	must(p.t, db.RunCommand(p.t.Context(), parsed).Err())
}

func (p *place) check() []model.Issue {
	p.t.Helper()
	issues, err := p.Check(p.t.Context(), p.spec)
	must(p.t, err)
	return issues
}

// profiled returns the commands that the target sends during work, by name.
func (p *place) profiled(work func()) map[string][]bson.Raw {
	p.run(`{"profile": 2}`)
	work()
	p.run(`{"profile": 0}`)
	profile := p.db.Collection("system.profile")
	cursor, err := profile.Find(p.t.Context(), bson.M{"appName": p.db.Name()})
	must(p.t, err)
	var entries []bson.Raw
	must(p.t, cursor.All(p.t.Context(), &entries))
	must(p.t, profile.Drop(p.t.Context()))
	byName := map[string][]bson.Raw{}
	for _, entry := range entries {
		name := entry.Lookup("op").StringValue()
		byName[name] = append(byName[name], entry)
	}
	return byName
}

func setUp(t *testing.T, spec *target.Spec) target.Target {
	spec.Destination.Collection = "items"
	return newPlace(t).Target
}

func TestContract(t *testing.T) {
	targettest.Run(t, setUp)
	targettest.RunDocuments(t, setUp)
}

func TestTypesAndOrderAreKeptAtEveryLevel(t *testing.T) {
	p := newPlace(t)
	field := func(name string, family model.Family) document.Node {
		return document.Node{Name: name, Type: model.Type{Family: family}}
	}
	line := document.Node{Members: []document.Node{field("price", model.Decimal), field("due", model.Date)}}
	p.spec.Body.Members = []document.Node{field("z", model.Integer), {Name: "lines", Item: &line}, field("extra", model.JSON)}
	f := p.prepared()
	const extra = `{"$ref":1,"$x":{"_id":[],"a.b":true,"":null,"$id":2}}`
	for _, z := range []string{"1", "2"} { // an insert, and then a replace
		doc := target.Document{ID: "a", Body: []byte(`{"z":` + z + `,"lines":[{"price":1.5,"due":"1970-01-01"}],"extra":` + extra + `}`)}
		f.Writes(target.Written, doc)
		f.Holds(doc)
		f.Writes(target.Unchanged, doc)
		stored, err := p.items.FindOne(t.Context(), bson.M{"lines.price": bson.M{"$type": "decimal"}}).Raw()
		must(t, err)
		text, err := bson.MarshalExtJSON(stored, true, false)
		want := `{"_id":"a","z":{"$numberLong":"` + z + `"},"lines":[{"price":{"$numberDecimal":"1.5"},"due":{"$date":{"$numberLong":"0"}}}],`
		if err != nil || !strings.HasPrefix(string(text), want) {
			t.Errorf("the server has %s, %v", text, err)
		}
	}
}

func TestAnotherTypeOrOrderIsWrittenAgain(t *testing.T) {
	p := newPlace(t)
	f := p.prepared()
	p.run(`{"insert": "items", "documents": [
		{"_id": "[1]", "id": 1, "name": "a", "price": {"$numberDecimal": "24.9"}},
		{"_id": "[2]", "name": "a", "id": {"$numberLong": "2"}, "price": {"$numberDecimal": "24.9"}},
		{"_id": 3}, {"_id": {"$oid": "000000000000000000000004"}}]}`)
	docs := []target.Document{targettest.Item(1, "a"), targettest.Item(2, "a")}
	stored, err := f.Get(t.Context(), []string{"[1]", "[2]"})
	if err != nil || f.Equal(stored[0], docs[0].Body) || f.Equal(stored[1], docs[1].Body) {
		t.Errorf("Get gave %s, %v, want bodies that differ", stored, err)
	}
	f.Writes(target.Written, docs...)
	f.Holds(docs...)
	f.Lists("", docs...)
}

func TestEqualDocumentsAreNotSent(t *testing.T) {
	p := newPlace(t)
	f := p.prepared()
	f.Writes(target.Written, targettest.Items(50, "a")...)
	sent := p.profiled(func() { f.Writes(target.Unchanged, targettest.Items(50, "a")...) })
	if len(sent["query"]) != 1 || len(sent["getmore"])+len(sent["update"])+len(sent["insert"]) > 0 {
		t.Errorf("the target sent %v", sent)
	}
}

func TestASnapshotReadsOnlyUntilItFindsTheCollectionEmpty(t *testing.T) {
	p := newPlace(t)
	f := p.prepared()
	docs := targettest.Items(6, "a")
	write := func(from, to int, want ...target.Outcome) {
		f.WritesBatch(target.Batch{Documents: docs[from:to], Snapshot: true}, want...)
	}
	write(0, 1, target.Written)
	if sent := p.profiled(func() { write(1, 3, target.Written, target.Written) }); len(sent["query"]) > 0 || len(sent["insert"]) != 1 {
		t.Errorf("the target sent %v", sent)
	}
	docs[2] = targettest.Item(2, "b")
	write(1, 4, target.Unchanged, target.Written, target.Written)
	if sent := p.profiled(func() { write(0, 1, target.Unchanged) }); len(sent["insert"]) > 0 {
		t.Errorf("the target sent %v", sent)
	}
	f.Holds(docs[:4]...)
}

func TestTheLargestAndDeepestDocumentsFit(t *testing.T) {
	f := newPlace(t).prepared()
	id := strings.Repeat("i", 4096)
	sized := func(letter string, size int) target.Document {
		const framing = 23 // the bytes of the BSON that are neither the id nor the text
		return target.Document{ID: id, Body: fmt.Appendf(nil, `{"a":"%s"}`, strings.Repeat(letter, size-len(id)-framing))}
	}
	nested := func(value string, depth int) target.Document {
		arrays := strings.Repeat("[", depth-1) + value + strings.Repeat("]", depth-1)
		return target.Document{ID: "deep", Body: []byte(`{"a":` + arrays + `}`)}
	}
	for _, value := range []string{"1", "2"} { // an insert, and then a replace
		docs := []target.Document{sized(value, 16<<20), nested(value, 100)}
		f.WritesBatch(target.Batch{Documents: docs, Owns: func(int, []byte) bool { return true }}, target.Written, target.Written)
	}
	f.Writes(target.TooLarge, sized("3", 16<<20+1), nested("3", 101))
	f.Writes(target.TooLarge, nested("3", 20_000))
	f.Holds(sized("2", 16<<20), nested("2", 100))
}

func TestMarksAndIdentities(t *testing.T) {
	p, other := newPlace(t), newPlace(t)
	respelled := open(t, model.Target{URL: strings.Replace(p.url(), "127.0.0.1", "localhost", 1)})
	samePlace := func(a, b target.Target) bool {
		first, err := a.(target.Identifier).Identify(t.Context(), p.spec.Destination)
		must(t, err)
		second, err := b.(target.Identifier).Identify(t.Context(), p.spec.Destination)
		must(t, err)
		return first.SamePlace(second)
	}
	for _, when := range []string{"before", "after"} {
		if !samePlace(p.Target, respelled) || samePlace(p.Target, other.Target) {
			t.Errorf("the databases are confused %s the collections exist", when)
		}
		p.prepared()
		other.prepared()
	}

	f := p.prepared()
	marker := f.Destination.(target.Marker)
	first, _, err := marker.Mark(t.Context(), "")
	must(t, err)
	f.Writes(target.Written, targettest.Item(1, "a"))
	must(t, f.Empty(t.Context(), "", nil))
	if now, loss, err := marker.Mark(t.Context(), first); now != first || loss != "" || err != nil {
		t.Errorf("after writes the mark is %s, %q, %v", now, loss, err)
	}
	if _, loss, err := other.prepared().Destination.(target.Marker).Mark(t.Context(), first); loss == "" || err != nil {
		t.Errorf("another database shows the loss %q, %v", loss, err)
	}

	must(t, p.items.Drop(t.Context()))
	if _, err := f.Write(t.Context(), target.Batch{Documents: targettest.Items(1, "a")}); !model.HasCode(err, model.TargetNotFound) {
		t.Errorf("a write to a dropped collection gave %v", err)
	}
	if _, _, err := marker.Mark(t.Context(), first); !model.HasCode(err, model.TargetNotFound) {
		t.Errorf("the mark of a dropped collection gave %v", err)
	}
	p.prepared()
	if _, loss, err := marker.Mark(t.Context(), first); loss == "" || err != nil {
		t.Errorf("a new collection shows the loss %q, %v", loss, err)
	}
}
