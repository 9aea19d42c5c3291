package pipelinefile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

func TestExportIsWhatApplyTakes(t *testing.T) {
	pipeline, entities, _ := mustParse(t, whole(t), shopVariables).File.Definitions(connectors.All)
	pipeline.Target.Username = "a${b}"
	text := string(Export(pipeline, entities).YAML())
	for _, secret := range []string{"hunter2", "sqlserver://db", "couchbase://"} {
		if strings.Contains(text, secret) {
			t.Errorf("%s is in:\n%s", secret, text)
		}
	}
	for _, short := range []string{"url: ${SHOP_SOURCE_URL}\n", "parentLink: [InvoiceId]\n", "query: |\n", "LastName: surname"} {
		if !strings.Contains(text, short) {
			t.Errorf("%q is not in:\n%s", short, text)
		}
	}
	again, entitiesAgain, _ := mustParse(t, text, variables(
		"SHOP_SOURCE_URL", "sqlserver://db", "SHOP_TARGET_URL", "couchbase://couchbase", "SHOP_TARGET_PASSWORD", "hunter2")).
		File.Definitions(connectors.All)
	if diff := cmp.Diff(pipeline, again, sameKinds) + cmp.Diff(entities, entitiesAgain); diff != "" {
		t.Error(diff)
	}
}

func TestAnyTextSurvivesWriting(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "SELECT", "null", "No", "1", "1e3", "~", " ", "  ", "\t", "\n", "\r\n", ": ", ":", "#", " #",
		"- ", "'", `"`, `\`, "[", "]", "{", "}", ",",
		"&", "*", "!", "|", ">", "%", "@", "<<", "---", "...", "${A}", "q: |\n", "é", "🛒", "\x1b", "\u0085", "\u00a0", "\u2028", "\uFEFF",
	})
	text := rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "pieces"), "") }).
		Filter(func(s string) bool { return strings.TrimSpace(s) != "" })
	rapid.Check(t, func(t *rapid.T) {
		label := text.Draw(t, "label")
		f := File{
			Pipeline: "p", Description: text.Draw(t, "description"), Source: Source{Type: "sqlite", URL: "a.db"}, Target: Target{Type: "feed"},
			Entities: []Entity{{
				Name: "e", Root: &Level{Key: []string{label}, Query: text.Draw(t, "query")},
				Fields: map[string]Field{label: {Name: label}}, StaticFields: StaticFields{{Name: label, Value: quoteJSON(label)}},
			}},
		}
		parsed := Parse(f.YAML(), Variables{}, connectors.All)
		if diff := cmp.Diff(f, parsed.File); diff != "" || len(parsed.Issues) > 0 {
			t.Fatalf("%s\n%s\n%s", f.YAML(), brief(parsed.Issues), diff)
		}
	})
}

func TestExamplePipelines(t *testing.T) {
	paths, _ := filepath.Glob("../../../deploy/pipelines/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	v := variables()
	v.Optional = true
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if issues := mustParse(t, string(text), v).CheckStatements(); len(issues) > 0 {
				t.Error(brief(issues))
			}
		})
	}
}

func TestTheManualNamesEveryField(t *testing.T) {
	text, err := os.ReadFile("../../../docs/pipeline-file.md")
	if err != nil {
		t.Fatal(err)
	}
	// Levels and options are the same in REST, so they are on the page of models.
	models, err := os.ReadFile("../../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(text) + string(models)
	_, example, _ := strings.Cut(manual, "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if issues := mustParse(t, example, shopVariables).CheckStatements(); len(issues) > 0 {
		t.Error(brief(issues))
	}
	for _, fields := range []any{File{}, Source{}, Target{}, Entity{}, Level{}, Destination{}, KeyMapping{}, Schedule{}, model.Options{}} {
		for _, name := range fieldNames(reflect.TypeOf(fields)) {
			if !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("the manual lacks %s", name)
			}
		}
	}
}
