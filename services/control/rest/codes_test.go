package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
	standin "github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
)

const rulesSchema = `
ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON
GO
EXEC sys.sp_cdc_enable_db
GO
CREATE PARTITION FUNCTION tens (int) AS RANGE LEFT FOR VALUES (10, 20)
CREATE PARTITION SCHEME by_tens AS PARTITION tens ALL TO ([PRIMARY])
CREATE TABLE dbo.o (id int PRIMARY KEY, c int NOT NULL, total int NOT NULL, code varchar(9) NOT NULL,
  alt int NULL, at datetime2 NOT NULL, day date NOT NULL)
CREATE INDEX o_c ON dbo.o (c)
CREATE TABLE dbo.c (id int PRIMARY KEY, title varchar(9) NOT NULL, kind varchar(9) NOT NULL)
CREATE TABLE dbo.l (o int NOT NULL, n int NOT NULL, qty int NOT NULL, same AS o + 0, PRIMARY KEY (o, n))
CREATE TABLE dbo.dark (id int PRIMARY KEY)
CREATE TABLE dbo.part (id int PRIMARY KEY, seen int, unseen int)
CREATE TABLE dbo.heap (id int NOT NULL)
CREATE TABLE dbo.parted (id int PRIMARY KEY) ON by_tens (id)
CREATE TABLE dbo.person (id int PRIMARY KEY, mail varchar(40) MASKED WITH (FUNCTION = 'email()'))
CREATE TABLE dbo.tenant (id int PRIMARY KEY)
CREATE TABLE dbo.large (id int PRIMARY KEY, body varbinary(max))
CREATE TABLE dbo.narrow (id int PRIMARY KEY, total smallint)
CREATE TABLE dbo.wide (id int PRIMARY KEY, total bigint, extra int NOT NULL DEFAULT 0)
CREATE TABLE dbo.unfed (id int PRIMARY KEY, total int, extra int NOT NULL)
CREATE TABLE dbo.dated (id int PRIMARY KEY, total date)
CREATE TABLE dbo.constrained (id int PRIMARY KEY, total int UNIQUE)
CREATE TABLE dbo.unindexed (id int NOT NULL, total int)
CREATE TABLE dbo.blind (id varchar(9) PRIMARY KEY)
CREATE TABLE dbo.exact (id varchar(9) COLLATE Latin1_General_BIN2 PRIMARY KEY)
CREATE TABLE dbo.exact_too (id varchar(9) COLLATE Latin1_General_BIN2 PRIMARY KEY)
CREATE TABLE dbo.flat (id int PRIMARY KEY, total int)
INSERT dbo.c VALUES (1, 'a', 'x')
INSERT dbo.o VALUES (1, 1, 5, 'a', 1, '2024-01-01', '2024-01-01'), (2, 1, 6, 'b', 2, '2024-01-02', '2024-01-02')
GO
CREATE VIEW dbo.v WITH SCHEMABINDING AS SELECT id FROM dbo.c
GO
CREATE FUNCTION dbo.twice (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN @n * 2 END
GO
CREATE FUNCTION dbo.allowed (@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id > 0
GO
CREATE SECURITY POLICY tenants ADD FILTER PREDICATE dbo.allowed(id) ON dbo.tenant
GO
CREATE LOGIN reader WITH PASSWORD = 'Reader-Passw0rd'
CREATE USER reader FOR LOGIN reader
GRANT SELECT ON SCHEMA::dbo TO reader
GRANT VIEW DEFINITION TO reader
GO
EXEC sys.sp_cdc_enable_table 'dbo', 'large', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'o', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'c', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'l', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'heap', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'parted', @role_name = NULL
EXEC sys.sp_cdc_enable_table 'dbo', 'part', @role_name = NULL, @captured_column_list = 'id, seen'
GO
`

// A trial is an entity to validate. It starts out valid, and a case changes one thing.
type trial struct {
	pipeline       string
	source, target *gluesync.AgentEntity
}

type change func(*trial)

func selecting(statement string, key ...string) change {
	return func(t *trial) {
		t.source.Model.Root.Source.Query = statement
		if key != nil {
			t.source.Model.Root.Key = key
		}
	}
}

func all(changes ...change) change {
	return func(t *trial) {
		for _, change := range changes {
			change(t)
		}
	}
}

func on(pipeline string) change { return func(t *trial) { t.pipeline = pipeline } }

func untracking(table string) change {
	return func(t *trial) { t.source.UntrackedTables = []string{table} }
}

func linesLevel(name string) gluesync.Level {
	return gluesync.Level{
		Name: name, Key: []string{"o", "n"}, ParentLink: []model.Link{{ChildColumn: "o", ParentColumn: "id"}},
		Source: gluesync.LevelSource{Type: "Sql", Query: "SELECT l.o, l.n FROM dbo.l l"},
	}
}

func withLines(alter func(*gluesync.Level)) change {
	return func(t *trial) {
		level := linesLevel("lines")
		alter(&level)
		t.source.Model.Root.Children = append(t.source.Model.Root.Children, level)
	}
}

func asTheyAre(*gluesync.Level) {}

func ids(alter func(*gluesync.KeyMapping)) change {
	return func(t *trial) { alter(t.target.KeyMapping) }
}

func rendered(rendering model.ValueRendering) change {
	return ids(func(m *gluesync.KeyMapping) { m.ValueRendering = rendering })
}

func columns(list ...gluesync.Column) change { return func(t *trial) { t.target.Columns = list } }

func toTable(t *trial) {
	t.pipeline, t.target.Type, t.target.KeyMapping, t.target.EntityObject = "rows", api.KindSingleTable, nil, nil
	t.target.Table = &gluesync.Table{Schema: "dbo", Name: "flat"}
}

type codeCase struct {
	code              model.Code
	provoke, harmless change
}

func statementCases() []codeCase {
	pair := func(code model.Code, provoke, harmless string) codeCase {
		return codeCase{code, selecting("SELECT " + provoke), selecting("SELECT " + harmless)}
	}
	const joined = "o.id FROM dbo.o o JOIN dbo.c c ON c.id = o.c"
	untracked := func(code model.Code, table string) codeCase {
		reading := selecting("SELECT o.id FROM dbo.o o JOIN " + table + " x ON x.id = o.c")
		return codeCase{code, reading, all(reading, untracking(table))}
	}
	return []codeCase{
		pair(model.ParseError, "o.id FROM dbo.o o WHERE o.code = 'it's'", "o.id FROM dbo.o o WHERE o.code = 'it''s'"),
		pair(model.NotASelect, "o.id INTO dbo.copy FROM dbo.o o", "o.id, 1 AS [INTO] FROM dbo.o o"),
		pair(model.MultipleStatements, "o.id FROM dbo.o o; SELECT 1 AS n", "o.id FROM dbo.o o; -- SELECT 1 AS n"),
		pair(model.StarProjection, "o.* FROM dbo.o o", "o.id FROM dbo.o o WHERE EXISTS (SELECT * FROM dbo.l l WHERE l.o = o.id)"),
		pair(model.DuplicateLabel, "c.id, "+joined, "c.id AS cid, "+joined),
		pair(model.AmbiguousColumn, "id AS other, "+joined, "title, "+joined),
		pair(model.UnknownAlias, "x.title, "+joined, "C.title, "+joined),
		pair(model.ExpressionWithoutLabel, "o.id, o.total * 2 FROM dbo.o o", "o.id, doubled = o.total * 2 FROM dbo.o o"),
		pair(model.OrderByNotAllowed, "o.id FROM dbo.o o ORDER BY o.id",
			"o.id, SUM(o.total) OVER (PARTITION BY o.id ORDER BY o.id) AS s FROM dbo.o o"),
		{model.CTENotSupported, selecting("WITH x AS (SELECT id FROM dbo.o) SELECT x.id FROM x"),
			selecting("/* WITH x AS */ SELECT o.id FROM dbo.o o")},
		pair(model.ApplyNotSupported, "o.id FROM dbo.o o CROSS APPLY (SELECT n FROM dbo.l WHERE l.o = o.id) x",
			"o.id, 1 AS [APPLY] FROM dbo.o o"),
		pair(model.DirtyReadHint, "o.id FROM dbo.o o WITH (NOLOCK)", "o.id, 'WITH (NOLOCK)' AS note FROM dbo.o o"),
		pair(model.RemoteSourceNotAllowed, "o.id FROM far.shop.dbo.o o", "dbo.o.id FROM dbo.o"),
		pair(model.NonDeterministicQuery, "o.id FROM dbo.o o WHERE o.at < GETDATE()", "o.id FROM dbo.o o WHERE o.at < DATEADD(day, 1, o.day)"),
		pair(model.KeyNotPlainColumn, "o.id + 0 AS id FROM dbo.o o", "o.id AS id FROM dbo.o o"),
		pair(model.KeyNotProjected, "o.total FROM dbo.o o", "o.total, o.ID FROM dbo.o o"),
		pair(model.SQLError, "o.id, o.absent FROM dbo.o o", "o.id, o.alt FROM dbo.o o"),
		pair(model.LimitExceeded, "o.id FROM dbo.o o --"+strings.Repeat("x", 256<<10), "o.id FROM dbo.o o --"+strings.Repeat("x", 200<<10)),

		pair(model.NoLineagePath, "o.id FROM dbo.o o WHERE EXISTS (SELECT 1 FROM dbo.c c)",
			"o.id FROM dbo.o o WHERE EXISTS (SELECT 1 FROM dbo.c c WHERE c.id = o.c)"),
		pair(model.NonEquiJoinSnapshotOnly, joined+" + 1", joined+" AND c.id < o.total + 1"),
		pair(model.SourceWithoutBeforeImages, "DISTINCT o.id FROM dbo.o o JOIN dbo.l l ON l.same = o.id",
			"DISTINCT o.id FROM dbo.o o JOIN dbo.l l ON l.o = o.id AND l.same > 0"),
		pair(model.CaptureColumnsMissing, "p.id, p.unseen FROM dbo.part p", "p.id, p.seen FROM dbo.part p"),
		untracked(model.CaptureNotEnabled, "dbo.dark"),
		untracked(model.LOBWriteLimit, "dbo.large"),
		untracked(model.ViewNotCapturable, "dbo.v"),
		untracked(model.CrossDatabaseTable, "archive.dbo.old"),
		untracked(model.TableWithoutPrimaryKey, "dbo.heap"),
		untracked(model.PartitionSwitchNotCaptured, "dbo.parted"),
		pair(model.UserFunctionDependency, "o.id, dbo.twice(o.total) AS n FROM dbo.o o", "o.id, ABS(o.total) AS n FROM dbo.o o"),
		pair(model.RowLimitSnapshotOnly, "TOP (5) o.id FROM dbo.o o ORDER BY o.id", "o.id AS id, 5 AS [TOP] FROM dbo.o o"),
		pair(model.SetOperationSnapshotOnly, "o.id FROM dbo.o o WHERE o.total < 1 UNION SELECT o.id FROM dbo.o o WHERE o.total > 5",
			"o.id FROM dbo.o o WHERE o.total < 1 OR o.total > 5"),
		pair(model.FullOuterJoinSnapshotOnly, with(joined, "JOIN", "FULL JOIN"), with(joined, "JOIN", "LEFT JOIN")),
		pair(model.DerivedTableSnapshotOnly, with(joined, "dbo.c", "(SELECT id FROM dbo.c)"),
			"o.id FROM dbo.o o WHERE o.c IN (SELECT id FROM dbo.c)"),
		pair(model.ScalarSubquerySnapshotOnly, "o.id, (SELECT MAX(l.qty) FROM dbo.l l) AS n FROM dbo.o o",
			"o.id, MAX(l.qty) AS n FROM dbo.o o JOIN dbo.l l ON l.o = o.id GROUP BY o.id"),

		{model.UntrackedTableDrift, all(selecting("SELECT "+joined), untracking("dbo.c")), selecting("SELECT " + joined)},
		pair(model.LineageColumnNotIndexed, with(joined, "= o.c", "= o.total"), joined),
	}
}

func settingCases() []codeCase {
	below := withLines(func(l *gluesync.Level) {
		l.Children = []gluesync.Level{linesLevel("again")}
		l.Children[0].ParentLink = []model.Link{{ChildColumn: "o", ParentColumn: "o"}, {ChildColumn: "n", ParentColumn: "n"}}
	})
	id, total := gluesync.Column{Name: "id"}, gluesync.Column{Name: "total"}
	function := func(e gluesync.Expression) change {
		return all(columns(id, total, gluesync.Column{Name: "extra"}), func(t *trial) {
			t.target.EntityType.FieldFunctions = []gluesync.FieldFunction{{ColumnID: gluesync.IDOf("extra"), Expression: e}}
		})
	}
	static := gluesync.Expression{Type: "StaticStr", StaticValue: json.RawMessage(`"x"`), IsTechnicalField: true}
	keyed := func(label string) change {
		return ids(func(m *gluesync.KeyMapping) { m.Keys = []gluesync.ID{gluesync.IDOf(label)} })
	}
	prefixed := func(prefix string) change { return ids(func(m *gluesync.KeyMapping) { m.Prefix = prefix }) }
	separated := func(separator string) change {
		return all(selecting("SELECT l.o, l.n FROM dbo.l l", "o", "n"), ids(func(m *gluesync.KeyMapping) { m.Separator = &separator }))
	}
	gs1 := func(column string) change {
		return all(selecting("SELECT o."+column+" AS id FROM dbo.o o"), rendered(model.RenderGS1))
	}
	snapshotOnly := func(t *trial) { t.source.EntityType.SnapshotOnly = true }
	into := func(table string) change { return all(toTable, func(t *trial) { t.target.Table.Name = table }) }
	copying := func(statement string) change { return all(snapshotOnly, selecting(statement)) }
	return []codeCase{
		{model.NotCapturable, on("reader"), all()},
		{model.MaskedColumn, all(on("reader"), copying("SELECT id, mail FROM dbo.person")),
			all(on("reader"), copying("SELECT id FROM dbo.person"))},
		{model.RowLevelSecurity, copying("SELECT id FROM dbo.tenant"), copying("SELECT id FROM dbo.person")},
		{model.RootKeySpelling, copying("SELECT DISTINCT kind AS id FROM dbo.c"), copying("SELECT id FROM dbo.blind")},
		{model.OrderNotTotal, copying("SELECT id, ROW_NUMBER() OVER (ORDER BY total) AS n FROM dbo.o"),
			copying("SELECT id, ROW_NUMBER() OVER (ORDER BY total, id) AS n FROM dbo.o")},
		{model.WritesNotDurable, on("hasty"), all()},
		{model.TargetColumnNarrower, into("narrow"), into("wide")},
		{model.TargetColumnNotFed, into("unfed"), into("wide")},
		{model.IncompatibleDataTypes, into("dated"), into("narrow")},
		{model.TargetConstraint, into("constrained"), toTable},
		{model.TargetKeyNotIndexed, into("unindexed"), toTable},
		{model.TargetKeyCollation, all(copying("SELECT id FROM dbo.exact"), into("blind")),
			all(copying("SELECT id FROM dbo.exact"), into("exact_too"))},
		{model.ParentLinkMissing, withLines(func(l *gluesync.Level) { l.ParentLink = nil }), withLines(asTheyAre)},
		{model.DuplicateLevelName, all(withLines(asTheyAre), withLines(func(l *gluesync.Level) { l.Path = "more" })),
			all(withLines(asTheyAre), withLines(func(l *gluesync.Level) { l.Name = "more" }))},
		{model.DepthExceeded, below, all(below, func(t *trial) { t.source.Model.Options.MaxDepth = 2 })},
		{model.InvalidDefinition, withLines(func(l *gluesync.Level) { l.Cardinality = "SOME" }),
			withLines(func(l *gluesync.Level) { l.Cardinality = "many" })},
		{model.ReadReplicaLag, on("replica"), all()},
		{model.SnapshotIsolationUnavailable, on("locking"),
			all(on("locking"), func(t *trial) { t.source.Model.Options.ReadConsistency = model.ReadCommitted })},
		{model.DescribeUnavailable, on("away"), all()},
		{model.TargetKeepsRemovedDocuments, snapshotOnly, all(snapshotOnly, toTable)},
		{model.TargetEmptiedOnSnapshot, toTable, all()},
		{model.RootKeyNullable, gs1("alt"), gs1("total")},
		{model.KeyMappingAmbiguous, separated(""), separated("_")},

		{model.RootKeyNotMapped, columns(total), columns(id)},
		{model.MappingFunctionNotSupported, function(gluesync.Expression{Type: "Upper"}), function(static)},
		{model.TechnicalFieldNotSupported, columns(id, gluesync.Column{Name: "seen", Type: "LocalTs", IsTechnicalField: true}),
			columns(id, gluesync.Column{Name: "seen", Type: static.Type, StaticValue: static.StaticValue, IsTechnicalField: true})},
		{model.TargetKeyMismatch, keyed("total"), keyed("id")},
		{model.TargetKeyMismatch, all(toTable, columns(id, gluesync.Column{Name: "total", IsPK: true})),
			all(toTable, columns(gluesync.Column{Name: "id", IsPK: true}, total))},
		{model.DocumentKeyspaceShared, prefixed("TAKEN::EU"), prefixed("TAKEN_EU")},
		{model.DocumentKeyspaceShared, prefixed(""), prefixed("TAKE")},
		{model.UnsupportedByConnector, all(on("kv"), rendered(model.RenderGS1)), all(on("kv"), rendered(model.RenderTrimmed))},
		{model.UnsupportedByConnector, on("feed"), on("kv")},
		{model.GS1IDKeyTypeNotSupported, gs1("at"), gs1("day")},
		{model.TargetCannotHoldNested, all(toTable, withLines(asTheyAre)), all(toTable, withLines(asTheyAre), columns(id, total))},
	}
}

func TestEachCodeIsProvokedAndNearlyProvoked(t *testing.T) {
	t.Parallel()
	a := newAPI(t)
	database := func(script string) *sqlservertest.Database {
		db := sqlservertest.NewStandIn(t, standin.Options{})
		db.Script(script)
		return db
	}
	const small = "CREATE TABLE dbo.o (id int PRIMARY KEY, total int)\nGO\nEXEC sys.sp_cdc_enable_db\nGO\n" +
		"EXEC sys.sp_cdc_enable_table 'dbo', 'o', @role_name = NULL\nGO\n"
	db, away := database(rulesSchema), database(small)
	db.Exec("CREATE DATABASE archive")
	db.Exec("CREATE TABLE archive.dbo.old (id int PRIMARY KEY)")
	from := func(db *sqlservertest.Database) object { return object{"type": "sqlserver-cdc", "url": db.URL} }
	cluster := couchbasetest.New(t)
	scope := cluster.NewScope(t, "docs").Name()
	kv := object{"type": "nats-kv"}
	a.pipeline("docs", from(db), couchbaseAgent(cluster))
	a.pipeline("rows", from(db), object{"type": "sqlserver", "url": db.URL})
	hasty := couchbaseAgent(cluster)
	hasty["durability"] = "none"
	a.pipeline("hasty", from(db), hasty)
	reader, err := url.Parse(db.URL)
	a.must(err)
	reader.User = url.UserPassword("reader", "Reader-Passw0rd")
	a.pipeline("reader", object{"type": "sqlserver-cdc", "url": reader.String()}, kv)
	a.pipeline("kv", from(db), kv)
	a.pipeline("feed", from(db), object{"type": "feed"})
	a.pipeline("locking", from(database(small)), kv)
	a.pipeline("replica", from(database(small+"ALTER DATABASE CURRENT SET READ_ONLY WITH ROLLBACK IMMEDIATE")), kv)
	a.pipeline("away", from(away), kv)
	a.must(away.Server.Close())

	build := func(change change) (string, gluesync.Entities) {
		entity := gluesync.Entity{EntityName: "trial", AgentEntities: []gluesync.AgentEntity{
			{Type: api.KindQuery, EntityType: gluesync.EntityType{Type: "Source"}, Model: &gluesync.Model{Root: gluesync.Level{
				Key: []string{"id"}, Source: gluesync.LevelSource{Type: "Sql", Query: "SELECT o.id, o.total FROM dbo.o o"},
			}}},
			{
				Type: api.KindNoSQL, EntityType: gluesync.EntityType{Type: "Target"},
				EntityObject: &gluesync.EntityObject{Scope: scope, Collection: "docs"}, KeyMapping: &gluesync.KeyMapping{Prefix: "TRIAL"},
			},
		}}
		tried := trial{"docs", &entity.AgentEntities[0], &entity.AgentEntities[1]}
		// Many of the codes arise only under the strict rules.
		tried.source.Model.Options.StrictRules = true
		change(&tried)
		return "/pipelines/" + tried.pipeline, gluesync.Entities{Entities: []gluesync.Entity{entity}}
	}
	validate := func(a *testAPI, change change) api.Validation {
		path, body := build(change)
		return call[api.Validation](a, "POST "+path+"/config/entities/validate", body)
	}
	path, neighbour := build(ids(func(m *gluesync.KeyMapping) { m.Prefix = "TAKEN" }))
	neighbour.Entities[0].EntityName = "neighbour"
	a.do("PUT "+path+"/config/entities", neighbour)

	for _, c := range slices.Concat(statementCases(), settingCases()) {
		t.Run(string(c.code), func(t *testing.T) {
			a, group := a.in(t), c.code.About().Group
			if got := validate(a, c.provoke); !has(got.Issues, c.code) || got.Valid != (group == model.GroupWarning) {
				t.Errorf("provoked: %+v", got)
			}
			if got := validate(a, c.harmless); has(got.Issues, c.code) || !got.Valid {
				t.Errorf("nearly provoked: %+v", got)
			}
			if group == model.GroupFeasibility {
				got := validate(a, all(c.provoke, func(t *trial) { t.source.EntityType.SnapshotOnly = true }))
				if verdict := got.Entities[0].Verdict; !got.Valid || verdict.Mode != model.ModeSnapshotOnly || !has(verdict.Reasons, c.code) {
					t.Errorf("snapshot-only: %+v", got)
				}
			}
		})
	}

	t.Run(string(model.KeyNotUnique), func(t *testing.T) {
		for key, duplicate := range map[string]bool{"c": true, "total": false} {
			described := call[gluesync.Description](a.in(t), "POST /pipelines/docs/agents/source/discovery/data-model",
				object{"checkKeyUniqueness": true, "model": modelOf("SELECT o.id, o.c, o.total FROM dbo.o o", key)})
			equal(a.in(t), "the key "+key+" has a duplicate", has(described.Issues, model.KeyNotUnique), duplicate)
		}
	})
	t.Run(string(model.TargetColumnAsText), func(t *testing.T) {
		a := a.in(t)
		a.pipeline("postgres", from(db), object{"type": "postgres", "agentType": "TARGET", "url": postgrestest.Database(t)})
		for column, asText := range map[string]bool{"at": true, "day": false} {
			got := validate(a, all(toTable, on("postgres"), selecting("SELECT o.id, o."+column+" FROM dbo.o o"),
				func(t *trial) { t.target.EntityType.CreateTable = true }))
			equal(a, column+" is valid, and becomes text", []bool{got.Valid, has(got.Issues, model.TargetColumnAsText)}, []bool{true, asText})
		}
	})
	t.Run("describe warns of following changes until told that none are followed", func(t *testing.T) {
		describe := func(request object) []model.Code {
			request["untrackedTables"] = []string{"dbo.c"}
			request["model"] = modelOf("SELECT p.id, c.title FROM dbo.parted p JOIN dbo.c c ON c.id = p.id", "id")
			return codes(call[gluesync.Description](a.in(t), "POST /pipelines/docs/agents/source/discovery/data-model", request).Issues)
		}
		equal(a.in(t), "with no mode", describe(object{}), []model.Code{model.PartitionSwitchNotCaptured, model.UntrackedTableDrift})
		equal(a.in(t), "snapshot-only", len(describe(object{"snapshotOnly": true})), 0)
	})
	t.Run("a SQL error", func(t *testing.T) {
		refusal := a.in(t).refused(http.StatusBadRequest, model.SQLError, "POST /pipelines/docs/agents/source/discovery/data-model",
			object{"model": modelOf("SELECT o.id, o.absent FROM dbo.o o", "id")})
		equal(a.in(t), "its state and number", fmt.Sprint(refusal.SQLState, " ", refusal.VendorCode), "42S22 207")
		equal(a.in(t), "its place", refusal.Issues[0].Location, &model.Location{Line: 1, Column: 14})
	})
	t.Run("a save without the source", func(t *testing.T) {
		a := a.in(t)
		path, body := build(all(on("away"), columns(gluesync.Column{Name: "id"})))
		equal(a, "issues", codes(call[gluesync.Saved](a, "PUT "+path+"/config/entities", body).Issues), []model.Code{model.DescribeUnavailable})
		equal(a, "what it drops", call[object](a, "GET "+path+"/file", nil)["entities"].([]any)[0].(object)["fields"],
			any(object{"total": object{"drop": true}}))
		savesUnchanged(a, path)
	})
	t.Run("a draft for a table", func(t *testing.T) {
		draft := call[gluesync.Draft](a.in(t), "POST /pipelines/rows/agents/source/discovery/data-model/draft",
			object{"entityName": "flat", "targetSchema": "dbo", "model": modelOf("SELECT o.id, o.total FROM dbo.o o", "id")})
		equal(a.in(t), "the key column", draft.Entity.AgentEntities[1].Columns[0],
			gluesync.Column{ID: gluesync.IDOf("id"), Name: "id", Position: 1, DataType: "int", IsPK: true})
		a.in(t).do("PUT /pipelines/rows/config/entities", object{"entities": []any{draft.Entity}})
		savesUnchanged(a.in(t), "/pipelines/rows")
	})
}

func modelOf(statement string, key ...string) object {
	return object{"root": object{"key": key, "source": object{"type": "Sql", "query": statement}}}
}

func couchbaseAgent(s *couchbasetest.Server) object {
	return object{"type": "couchbase", "url": s.URL, "username": s.Username, "password": s.Password, "bucket": s.Bucket, "caFile": s.CAFile}
}

// savesUnchanged puts back what the API lists, byte for byte.
func savesUnchanged(a *testAPI, pipeline string) {
	a.Helper()
	listed := call[json.RawMessage](a, "GET "+pipeline+"/entities", nil)
	for _, change := range call[gluesync.Saved](a, "PUT "+pipeline+"/config/entities", string(listed)).Changes {
		if change.Action != api.ActionUnchanged {
			a.Errorf("saving what was listed: %+v", change)
		}
	}
	equal(a, "the entities", string(call[json.RawMessage](a, "GET "+pipeline+"/entities", nil)), string(listed))
}

// TestRuleCases reads a file with a root level on each line: the outcome, the key and the statement.
func TestRuleCases(t *testing.T) {
	t.Parallel()
	shared := os.Getenv("ROOTSTREAM_TEST_SHARED")
	if shared == "" {
		t.Skip("ROOTSTREAM_TEST_SHARED does not name the folder with Chinook and the rule cases")
	}
	a := newAPI(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(shared, name))
		a.must(err)
		return string(text)
	}
	db := sqlservertest.New(t)
	db.Script(read("data/chinook/Chinook_SqlServer.sql"))
	db.Exec("EXEC sys.sp_cdc_enable_db")
	path := a.pipeline("chinook", object{"type": "sqlserver-cdc", "url": db.URL}, object{"type": "nats-kv"})
	for _, table := range call[[]gluesync.Table](a, "GET "+path+"/agents/source/discovery/tables?schema=dbo", nil) {
		db.Exec("EXEC sys.sp_cdc_enable_table 'dbo', @p1, @role_name = NULL", table.Name)
	}
	cases := 0
	for line := range strings.Lines(read("cases/rules.tsv")) {
		cells := strings.SplitN(strings.TrimSpace(line), "\t", 3)
		if strings.HasPrefix(line, "#") || len(cells) < 3 {
			continue
		}
		cases++
		strict := modelOf(cells[2], strings.Split(cells[1], ",")...)
		strict["options"] = object{"strictRules": true}
		got := call[gluesync.Description](a, "POST "+path+"/agents/source/discovery/data-model", object{"model": strict})
		want, refused := model.Code(cells[0]), model.HasErrors(got.Issues)
		var ok bool
		switch {
		case want == "CDC":
			ok = got.Verdict.Mode == model.ModeCDC && !refused
		case want.About().Group == model.GroupFeasibility:
			ok = got.Verdict.Mode == model.ModeSnapshotOnly && has(got.Issues, want) && !refused
		default:
			ok = got.Verdict.Mode == model.ModeNotAssessed && refused && (want == "REFUSED" || has(got.Issues, want))
		}
		if !ok {
			t.Errorf("%s\nwant %s, got %s with %+v", cells[2], want, got.Verdict.Mode, got.Issues)
		}
	}
	if cases == 0 {
		t.Error("the file has no cases")
	}
}
