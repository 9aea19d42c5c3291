// Package repository checks the repository's own rules: who imports whom, and that the manual's links lead somewhere.
package repository

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/rootstream/rootstream/"

var root = os.DirFS("../..")

// files lists the repository's files that end in the suffix.
func files(t *testing.T, suffix string) (names []string) {
	t.Helper()
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, suffix):
			names = append(names, name)
		}
		return err
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d files that end in %s: %v", len(names), suffix, err)
	}
	return names
}

const (
	internal = "services/internal/"
	pure     = internal + "(lists|model|query(/[a-z]+)?|document|drift|lifecycle|syncstatus)"
	// shared is all that a service may use. It has the contracts, and no connector.
	shared = "messages|streams(/(timing|broker|lease|changestream))?|" + internal + "([a-z]+|query/analyze)"
	// controlParts are what control's jobs are built from.
	controlParts = "services/control/(api|pipelinefile|config|connect|policy|examine)"
	// captureParts are what the capture's jobs are built from.
	captureParts = "services/capture/(outbox|logreader|changelog|paging|listing|compare|doubt|requeue|fanout|nullkeys)"
	// pg and sqlite are the folders of those sources' parts, and pgBase what each part of PostgreSQL's may use.
	pg     = internal + "source/postgres/"
	pgBase = pure + "|streams/timing|" + internal + "(pglogin|source(/sqlread)?)|" + pg + "connection"
	sqlite = internal + "source/sqlite/"
	// mssql is the folder of the SQL Server source's parts, and mssqlBase what each of them may use.
	mssql     = internal + "source/sqlserver/"
	mssqlBase = pure + "|streams/timing|" + internal + "(tsql|source(/sqlread)?)"
	// outside is what a pure package does without: files, networks, databases and the log.
	outside = `os|os/.*|net|net/http|database/sql|github.com/(nats-io|rs)/.*`
)

// layers says which of the module's packages a package may import, outside its tests. The first row that fits counts.
var layers = []struct{ packages, mayImport string }{
	{"messages|" + internal + "(lists|model|logtail|syncstatus)", ""},
	{"streams/(storedir|timing)", ""},
	{"streams/broker", "streams/timing"},
	{"streams/lease", "streams/(timing|broker)"},
	{"streams", "messages|streams/(timing|broker|lease)"},
	{"streams/changestream", "messages|streams(/broker)?"},
	{"streams/(embedded|streamstest)", "messages|streams(/(timing|broker|lease|storedir|embedded))?"},
	{internal + "query/syntax", internal + "model"},
	{internal + "query", internal + "(model|query/syntax)"},
	{internal + "query/bound", internal + "(lists|model|query|query/syntax)"},
	{internal + "query/(bind|solver)", internal + "(lists|model|query|query/(syntax|bound))"},
	{internal + "query/lineage", internal + "(lists|model|query|query/(syntax|bound|bind|solver))"},
	{pure, pure},
	{internal + "(tsql|pglogin)", pure},
	{mssql + "connection", mssqlBase},
	{mssql + "datatype", mssqlBase + "|" + mssql + "connection"},
	{mssql + "catalog", mssqlBase + "|" + mssql + "(connection|datatype)"},
	{mssql + "(rowsecurity|setup|changelog)", mssqlBase + "|" + mssql + "(connection|datatype|catalog)"},
	{mssql + "read", mssqlBase + "|" + mssql + "(connection|datatype|rowsecurity)"},
	{internal + "source/sqlserver", mssqlBase + "|" + internal + "connector|" + mssql + "[a-z]+"},
	{pg + "(connection|datatype|publication|slot)", pgBase},
	{pg + "(catalog|read)", pgBase + "|" + pg + "(datatype|publication)"},
	{pg + "(grant|position)", pgBase + "|" + pg + "(publication|catalog)"},
	{pg + "subscribe", pgBase + "|" + pg + "(publication|catalog|grant|position|slot)"},
	{pg + "stream", pgBase + "|" + pg + "(datatype|publication|position|slot)"},
	{pg + "changelog", pgBase + "|" + pg + "[a-z]+"},
	{internal + "source/postgres", pgBase + "|" + internal + "connector|" + pg + "[a-z]+"},
	{sqlite + "(sqltext|schema)", sqlite + "sqltext"},
	{sqlite + "trigger", pure + "|" + internal + "source|" + sqlite + "(sqltext|schema)"},
	{sqlite + "changelog", pure + "|streams/timing|" + internal + "source|" + sqlite + "(sqltext|schema|trigger)"},
	{internal + "source/sqlite", pure + "|" + internal + "(connector|source(/sqlread)?)|" + sqlite + "[a-z]+"},
	{internal + "source/sourcetest", pure + "|" + internal + "(source|assemble)"},
	{internal + "source(/.*)?", pure + "|streams/timing|" + internal + "(connector|tsql|pglogin|source(/sqlread)?)"},
	{internal + "target/sqlvalue", pure + "|" + internal + "tsql"},
	{internal + "target/sqltable", pure + "|" + internal + "target(/sqlvalue)?"},
	{internal + "target/sqltable/sqltest", pure + "|integration/.*|" + internal + "target(/.*)?"},
	{internal + "target(/.*)?",
		pure + "|streams/(timing|broker)|" + internal + "(connector|tsql|pglogin|target(/keyvalue|/natslink|/sqltable|/sqlvalue)?)"},
	{internal + "connector", pure + "|" + internal + "(source|target)"},
	{internal + "assemble", pure + "|" + internal + "source"},
	{internal + "store", pure + "|messages|streams(/timing|/broker)?|" + internal + "connector"},
	{internal + "overlap", pure + "|" + internal + "(store|source|target)"},
	{"services/capture/(failure|progress|periodic|agenda|schemawatch)", shared + "|services/capture/(failure|periodic)"},
	{"services/capture/(setup|tasks|waits)", shared + "|services/capture/.*"},
	{"services/capture/.*", shared + "|services/capture/(failure|progress|periodic|agenda)|" + captureParts},
	{"services/capture", shared + "|services/capture/.*"},
	{internal + "(supervise|orphan)|services/(deriver|assembler|writer)", shared},
	{"services/control/api", pure + "|services/control/pipelinefile"},
	{"services/control/mcp/wire", "services/control/api"},
	{"services/control/(pipelinefile|console)", pure + "|" + internal + "connector"},
	{"services/control/(config|connect|policy|examine|operate|draft|access|browse|agents|remove)", shared + "|" + controlParts},
	{"services/control/schedule", shared + "|" + controlParts + "|services/control/operate"},
	{"services/control/edit", shared + "|" + controlParts + "|services/control/(operate|schedule|browse|agents|remove)"},
	{"services/control/inspect", shared + "|" + controlParts + "|services/control/(operate|schedule)"},
	{"services/control/(backup|export)", shared + "|" + controlParts + "|services/control/edit"},
	{"services/control", shared + "|" + controlParts +
		"|services/control/(browse|agents|edit|remove|export|operate|inspect|draft|schedule|backup)"},
	{"services/control/(rest|mcp)", pure + "|streams|" + internal + "(connector|store|supervise)|services/control(/.*)?"},
	{"services/control/rest/gluesync", pure + "|services/control(/(api|pipelinefile|examine|browse|draft))?"},
	{"services/rootstream/client", pure + "|services/control/(api|pipelinefile|mcp/wire)|services/rootstream/datadir"},
	{"services/rootstream/command", shared + "|services/control/(api|pipelinefile|mcp/wire)|services/rootstream/.*"},
	{"services/rootstream/connectors", internal + "(connector|source/[a-z]+|target/[a-z]+)"},
	{"services/rootstream/.*", shared +
		"|streams/embedded|services/(capture|deriver|assembler|writer)|services/(control|rootstream)(/.*)?"},
	{"services/rootstream", shared + "|services/rootstream/.*"},
	{"integration/standin(/.*)?", "integration/standin/.*"},
	{"integration(/.*)?|loadtest", "integration/.*"},
}

func matches(pattern, name string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(name)
}

func mayImport(folder string) (pattern string, known bool) {
	for _, layer := range layers {
		if matches(layer.packages, folder) {
			return layer.mayImport, true
		}
	}
	return "", false
}

func TestImportsRunDownward(t *testing.T) {
	for _, name := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		allowed, known := mayImport(path.Dir(name))
		if !known {
			t.Errorf("%s is in no layer. Add its package here and to docs/architecture.md", name)
			continue
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if ours && !matches(allowed, imported) || !ours && matches(pure, path.Dir(name)) && matches(outside, imported) {
				t.Errorf("%s may not import %s", name, imported)
			}
		}
	}
}
