package opensearch_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/opensearchtest"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/opensearch"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A lab is a name on the shared server, which no index has yet.
type lab struct {
	t      *testing.T
	server *opensearchtest.Server
	to     target.Target
	name   string
}

func newLab(t *testing.T) *lab {
	server := opensearchtest.Shared(t)
	return &lab{t: t, server: server, to: open(t, model.Target{URL: server.URL}), name: server.NewName(t)}
}

func open(t *testing.T, settings model.Target) target.Target {
	t.Helper()
	to, err := opensearch.Open(settings)
	must(t, err)
	t.Cleanup(func() { _ = to.Close() })
	return to
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// spec is the suite's entity. own has pairs of a setting's name and its JSON.
func (l *lab) spec(own ...string) target.Spec {
	spec := targettest.Spec()
	spec.EntityID = "e1"
	spec.Destination.SetText("index", l.name)
	for pair := range slices.Chunk(own, 2) {
		spec.Destination.Own = spec.Destination.Own.With(pair[0], json.RawMessage(pair[1]))
	}
	return spec
}

func (l *lab) prepared(own ...string) targettest.Fixture {
	l.t.Helper()
	return targettest.Prepared(l.t, l.to, l.spec(own...))
}

// do sends a request in whose path and body @ stands for the lab's name.
func (l *lab) do(method, path, body string) []byte {
	l.t.Helper()
	return l.server.Do(l.t, method, strings.ReplaceAll(path, "@", l.name), strings.ReplaceAll(body, "@", l.name))
}

func (l *lab) finds(want int, name, query string) {
	l.t.Helper()
	var answer struct{ Count int }
	must(l.t, json.Unmarshal(l.do("POST", "/"+name+"/_count", `{"query":`+query+`}`), &answer))
	if answer.Count != want {
		l.t.Errorf("%s finds %d documents in %s, want %d", query, answer.Count, name, want)
	}
}

func (l *lab) hasIndexes(want int) {
	l.t.Helper()
	if names := strings.Fields(string(l.do("GET", "/_cat/indices/@*?h=index", ""))); len(names) != want {
		l.t.Fatalf("the indexes are %v, want %d", names, want)
	}
}

// reports fails the test unless Check gives just one issue, with that code and text.
func (l *lab) reports(spec target.Spec, code model.Code, text string) {
	l.t.Helper()
	issues, err := l.to.Check(l.t.Context(), spec)
	if err != nil || len(issues) != 1 || issues[0].Code != code || !strings.Contains(issues[0].Message, text) {
		l.t.Errorf("Check gave %+v, %v, want %s with %q", issues, err, code, text)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	setup := func(t *testing.T, spec *target.Spec) target.Target {
		l := newLab(t)
		// The suite's ids are numbers and texts. No refresh happens unless the connector asks for it.
		*spec = l.spec("mappings", `{"properties":{"id":{"type":"keyword"}}}`, "settings", `{"refresh_interval":-1,"number_of_shards":2}`)
		return l.to
	}
	targettest.Run(t, setup)
	targettest.RunDocuments(t, setup)
}

func TestEveryTypeIsSearchedAndKeptWhole(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	node := func(name, declared string, family model.Family) document.Node {
		return document.Node{Name: name, Type: model.Type{Name: declared, Family: family}}
	}
	line := document.Node{Members: []document.Node{node("sku", "text", model.Text), node("qty", "integer", model.Integer)}}
	spec := l.spec("settings", `{"refresh_interval":-1}`)
	spec.Source = query.Postgres
	spec.Body.Members = []document.Node{
		node("big", "bigint", model.Integer), node("price", "numeric", model.Decimal), node("ratio", "double precision", model.Float),
		node("at", "timestamp with time zone", model.DateTimeOffset), node("local", "timestamp", model.DateTime),
		node("day", "date", model.Date),
		node("extra", "jsonb", model.JSON), node("sizes", "integer[]", model.Array), node("photo", "bytea", model.Binary),
		node("language.name", "text", model.Text), node("language.code", "uuid", model.UUID), node("type", "boolean", model.Boolean),
		{Name: "lines", Item: &line}, {Name: "tags", Item: new(node("", "text", model.Text))},
	}
	f := targettest.Prepared(t, l.to, spec)
	docs := []target.Document{
		{ID: "1", Body: []byte(`{"big":9007199254740993,"price":12345678901234567890.0001,"ratio":1.5e300,` +
			`"at":"2024-02-29T13:05:00.123456+01:00","local":"0001-01-01T00:00:00","day":"1815-12-10","extra":{"a":1,"":[]},` +
			`"sizes":[[1,2],[3,null]],"photo":"AP8=","language.name":"Old English","language.code":"A-b","type":true,` +
			`"lines":[{"sku":"a","qty":1},{"sku":"b","qty":2}],"tags":["Red Wine"]}`)},
		{ID: "2", Body: []byte(`{"big":9007199254740992,"price":"NaN","ratio":"-Infinity","at":"infinity","day":"0044-03-15 BC",` +
			`"extra":"text","sizes":[],"photo":"","lines":[],"tags":null}`)},
		{ID: "3", Body: []byte(`{"price":12345678901234567890.0002,"extra":[1,{"a":"b"}],"lines":null}`)},
	}
	f.Writes(target.Written, docs...)
	f.Holds(docs...)
	must(t, f.Destination.(target.Searched).MakeSearchable(t.Context()))
	const nested = `{"nested":{"path":"lines","query":{"bool":{"must":[{"match":{"lines.sku":"a"}},{"term":{"lines.qty":%d}}]}}}}`
	for _, search := range []string{
		`{"term":{"big":9007199254740993}}`, `{"term":{"price.keyword":"12345678901234567890.0001"}}`, `{"range":{"ratio":{"gt":1}}}`,
		`{"term":{"at":"2024-02-29T12:05:00.123Z"}}`, `{"range":{"local":{"lt":"1000-01-01"}}}`, `{"term":{"day":"1815-12-10"}}`,
		`{"range":{"sizes":{"gt":2,"lt":10}}}`, `{"match":{"language.name":"english"}}`, `{"term":{"language.code":"A-b"}}`,
		`{"term":{"tags.keyword":"Red Wine"}}`, `{"term":{"type":true}}`, fmt.Sprintf(nested, 1),
	} {
		l.finds(1, "@", search)
	}
	l.finds(0, "@", fmt.Sprintf(nested, 2))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.reports(l.spec("index", `"Films"`), model.UnsupportedByConnector, "capitals")
	l.reports(l.spec("index", `"a*"`), model.UnsupportedByConnector, "cannot name an index")
	l.reports(l.spec("settings", `{"translog":{"durability":"async"}}`), model.UnsupportedByConnector, "async")
	l.reports(l.spec("mappings", `{"_source":{"excludes":["name"]}}`), model.UnsupportedByConnector, "_source")
	l.reports(l.spec("settings", `{"shards":1}`), model.TargetMappingInvalid, "index.shards")
	misspelt := l.spec("mappings", `{"properties":{"name":{"type":"txet"}}}`)
	l.reports(misspelt, model.TargetMappingInvalid, "txet")
	if err := l.to.Prepare(t.Context(), misspelt); !model.HasCode(err, model.TargetMappingInvalid) || !model.IsFatal(err) {
		t.Errorf("Prepare gave %v", err)
	}
	for _, name := range []string{"_id", "name.first", "a..b"} {
		spec := l.spec()
		spec.Fields[2].Name = name
		l.reports(spec, model.UnsupportedByConnector, name)
	}
	l.hasIndexes(0)

	l.prepared()
	if issues, err := l.to.Check(t.Context(), l.spec()); err != nil || len(issues) > 0 {
		t.Errorf("Check gave %v, %v for the index that it has made", issues, err)
	}
	l.reports(l.spec("mappings", keywordName), model.TargetMappingDiffers, "name is text instead of keyword")
	l.hasIndexes(1)
}

func TestSomebodyElsesIndexIsUsedAsItIs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.do("PUT", "/@", `{"mappings":{"properties":{"id":{"type":"long"},"name":{"type":"keyword"}}}}`)
	l.reports(l.spec(), model.TargetMappingDiffers, "name is keyword instead of text; price is not mapped")
	f := l.prepared()
	f.Writes(target.Written, targettest.Item(1, "a"))
	l.hasIndexes(1)
	if created, err := f.Destination.(target.Creator).Created(t.Context()); created || err != nil {
		t.Errorf("Created gave %t, %v", created, err)
	}
}

func TestALostIndexIsNoticedAndNoWriteCreatesOne(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	f := l.prepared()
	marker := f.Destination.(target.Marker)
	before, _, err := marker.Mark(t.Context(), "")
	must(t, err)
	f.Writes(target.Written, targettest.Items(2, "a")...)
	// The index goes between the read and the write.
	_, err = f.Write(t.Context(), target.Batch{
		Documents: []target.Document{targettest.Item(5, "b"), targettest.Gone(1)},
		Owns:      func(int, []byte) bool { return l.do("DELETE", "/@*", "") != nil },
	})
	if err == nil {
		t.Error("the write succeeded")
	}
	l.hasIndexes(0)
	if _, _, err := marker.Mark(t.Context(), before); !model.HasCode(err, model.TargetNotFound) {
		t.Errorf("Mark gave %v", err)
	}
	l.prepared()
	if _, loss, err := marker.Mark(t.Context(), before); loss == "" || err != nil {
		t.Errorf("Mark gave %q, %v", loss, err)
	}
}
