package connectors_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

type urlPair struct {
	a, b string
	same bool
}

var sqlServerURLs = []urlPair{
	{"sqlserver://sa:old@db:1433?database=shop", "sqlserver://app:n%40w@db:1433?encrypt=true&Database=shop", true},
	{"sqlserver://sa:old@db?database=shop", "sqlserver://sa:old@db?database=copy", false},
	{"sqlserver://db/one?database=shop", "sqlserver://db/two?database=shop", false},
	{"sqlserver://db:1433?database=shop", "sqlserver://db:1434?database=shop", false},
	{"sqlserver://db?database=shop&certificate=/gone/ca.pem", "sqlserver://db?database=shop", true},
	{"sqlserver://db:1433?database=shop", "Data Source=tcp:db,1433;Initial Catalog=shop", true},
	{"Server=db;Database=shop;Password=old", "database=shop; server=db; password=new;", true},
	{"odbc:server=db;password={a;server=x}", "odbc:server=db;password=b", true},
	{"odbc:server=db;password={a}};server=x}", "odbc:server=db;password=b", true},
	{"Server=db;Database=shop", "Server=other;Database=shop", false},
	{"nonsense", "other nonsense", false},
}

var postgresURLs = []urlPair{
	{"host=db dbname=shop password='a host=x'", "dbname=shop host=db", true},
	{"host=db dbname=shop password=a;b", "host=db dbname=shop password=c", true},
	{"host=db dbname=shop sslrootcert=/gone/ca.pem password=", "postgresql://db:5432/shop", true},
	{"postgres://app:old@db/shop", "postgres://app:old@db/copy", false},
	{"postgres://app:o?d@db/shop", "postgres://other:new@db/shop?sslmode=require&pool_max_conns=3", true},
	{"postgres://app:o?d@db/shop", "postgres://app:o?d@other/shop", false},
	{"postgres://db/shop?sslmode=verify-full&sslrootcert=/gone/ca.pem&sslcert=/gone/a&sslkey=/gone/b", "postgres://db/shop?", true},
	{"postgres://db/shop", "postgres://db/shop?host=other", false},
	{"postgres://db:5432/shop", "postgres://db:5433/shop", false},
	{"postgres://a,b/shop", "postgres://a,c/shop", false},
	{"postgres://shop@db", "postgres://copy@db", false},
	{"postgres://db:port/shop", "postgres://db:port/copy", false},
}

var natsURLs = []urlPair{
	{"nats://old@a:4222,nats://old@b:4222", "tls://new@a:4222, new@b:4222", true},
	{"nats://token@a:4222,nats://token@b:4222", "nats://token@c:4222,nats://token@b:4222", false},
	{"wss://proxy/one", "wss://proxy/two", false},
	{"nats://a:4222", "nats://a:4223", false},
	{"", "nats://a:4222", false},
}

// urlPairs has the cases of each type of source and target.
var urlPairs = map[string][]urlPair{
	"sqlserver-cdc": sqlServerURLs,
	"sqlserver-ct":  sqlServerURLs,
	"sqlserver":     sqlServerURLs,
	"postgres":      postgresURLs,
	"nats-kv":       natsURLs,
	"feed":          natsURLs,
	"couchbase": {
		{"couchbase://db?kv_timeout=2000", "couchbase://db/", true},
		{"couchbase://a,b", "couchbases://a;b", true},
		{"couchbase://a,b", "couchbase://a,c", false},
		{"couchbase://db:11210", "couchbase://db:11211", false},
	},
	"mongodb": {
		{"mongodb://app:old@a,B/shop?w=1", "mongodb://other:n%40w@b:27017,a/shop?tlsCAFile=/gone/ca.pem", true},
		{"mongodb://[::1]/shop", "mongodb://[::1]:27017/shop", true},
		{"mongodb+srv://app:old@db.test/shop", "mongodb+srv://app:new@db.test/shop", true},
		{"mongodb+srv://db.test/shop", "mongodb://db.test/shop", false},
		{"mongodb://db/shop", "mongodb://db/copy", false},
		{"mongodb://db:27017/shop", "mongodb://db:27018/shop", false},
		{"nonsense", "other nonsense", false},
	},
	"opensearch": {
		{"https://app:old@Search:9200/", "https://app:new@search:9200", true},
		{"https://search", "https://search:443", true},
		{"https://search:9200", "https://search:9201", false},
		{"https://proxy/a", "https://proxy/b", false},
		{"nonsense", "other nonsense", false},
	},
	"sqlite": {
		{"/data/a.db", "/data/b.db", false},
		{"/data/a.db", "/data//a.db", true},
		{"/one/host=a/shop.db", "/two/host=a/shop.db", false},
	},
}

func checkPairs(t *testing.T, connector string, same func(a, b string) bool) {
	t.Helper()
	if len(urlPairs[connector]) == 0 {
		t.Errorf("%s has no cases", connector)
	}
	for _, c := range urlPairs[connector] {
		if got := same(c.a, c.b); got != c.same {
			t.Errorf("%s: %q and %q: the same is %t", connector, c.a, c.b, got)
		}
	}
}

func TestAnAddressLeavesOutCredentialsAndTuning(t *testing.T) {
	// Files that only this process lacks must not change an answer.
	for _, variable := range []string{"PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"} {
		t.Setenv(variable, "/gone/file.pem")
	}
	for _, variable := range []string{"PGPORT", "PGDATABASE", "PGSERVICE"} {
		t.Setenv(variable, "")
	}
	for _, s := range connectors.All.Sources {
		checkPairs(t, string(s.Type), func(a, b string) bool {
			return (&model.Source{Kind: s.SourceKind, URL: a}).SameAddress(&model.Source{Kind: s.SourceKind, URL: b})
		})
	}
	for _, target := range connectors.All.Targets {
		checkPairs(t, string(target.Type), func(a, b string) bool {
			return (&model.Target{Kind: target.TargetKind, URL: a}).SameAddress(&model.Target{Kind: target.TargetKind, URL: b})
		})
	}
}

func TestAPostgresAddressIsWhereTheProcessWouldConnect(t *testing.T) {
	services := filepath.Join(t.TempDir(), "services")
	if err := os.WriteFile(services, []byte("[shop]\nhost=db\nport=6000\ndbname=shop\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PGSERVICEFILE", services)
	t.Setenv("PGHOST", "other")
	t.Setenv("PGPORT", "6000")
	t.Setenv("PGDATABASE", "copy")
	postgres, _ := connectors.All.Source("postgres")
	for _, c := range []urlPair{
		{"postgres://db:6000/shop", "service=shop password=new", true},
		{"postgres://db:6000/shop", "postgres://db/shop", true},
		{"postgres://db:5432/shop", "postgres://db/shop", false},
	} {
		if got := postgres.Address(c.a) == postgres.Address(c.b); got != c.same {
			t.Errorf("%q and %q: the same is %t", c.a, c.b, got)
		}
	}
}
