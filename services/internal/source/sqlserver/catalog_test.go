package sqlserver

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func codes(issues []model.Issue) (all []model.Code) {
	for _, issue := range issues {
		all = append(all, issue.Code)
	}
	return all
}

// columnsWhere names the columns of a table for which something holds.
func (f fixture) columnsWhere(table string, holds func(query.TableColumn) bool) (names []string) {
	for _, column := range f.Table(table).Columns {
		if holds(column) {
			names = append(names, column.Name)
		}
	}
	return names
}

func captured(c query.TableColumn) bool        { return c.Captured }
func withBeforeImage(c query.TableColumn) bool { return c.BeforeImage }

func TestLookupResolvesNames(t *testing.T) {
	f := onStandIn(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, a int, b int)", "INSERT t VALUES (1, 1, 1), (2, 2, 2)",
		"CREATE UNIQUE INDEX whole ON t (b, a)", "CREATE UNIQUE INDEX partial ON t (a) WHERE a > 0",
		"CREATE VIEW bound WITH SCHEMABINDING AS SELECT id FROM dbo.t", "CREATE VIEW loose AS SELECT id FROM dbo.t",
		"CREATE FUNCTION twice (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN @n * 2 END",
		"CREATE FUNCTION unbound (@n int) RETURNS int AS BEGIN RETURN @n END",
		"CREATE DATABASE archive", "CREATE TABLE archive.dbo.t (old bigint PRIMARY KEY)",
		"CREATE SYNONYM near FOR dbo.t", "CREATE SYNONYM far FOR archive.dbo.t", "CREATE SYNONYM dangling FOR dbo.absent")
	archived := model.TableName{Database: "archive", Schema: "dbo", Name: "t"}
	type found struct {
		Name                               model.TableName
		View, OtherDatabase, Deterministic bool
		Key                                []string
	}
	want := map[query.Name]found{
		{Name: "T"}: {Name: f.Name("t"), Key: []string{"id"}},
		{Database: f.db.Name, Schema: "DBO", Name: "t"}: {Name: f.Name("t"), Key: []string{"id"}},
		{Name: "near"}:                   {Name: f.Name("t"), Key: []string{"id"}},
		{Name: "far"}:                    {Name: archived, OtherDatabase: true, Key: []string{"old"}},
		{Database: "ARCHIVE", Name: "t"}: {Name: archived, OtherDatabase: true, Key: []string{"old"}},
		{Name: "bound"}:                  {Name: f.Name("bound"), View: true, Deterministic: true},
		{Name: "loose"}:                  {Name: f.Name("loose"), View: true},
	}
	names := []query.Name{{Name: "dangling"}, {Name: "twice"}, {Database: "absent", Schema: "dbo", Name: "t"}}
	for name := range want {
		names = append(names, name)
	}
	twice := query.Name{Schema: "dbo", Name: "twice"}
	unbound := query.Name{Schema: "dbo", Name: "unbound"}
	catalog, err := f.Source.Lookup(t.Context(), names, []query.Name{twice, unbound, {Schema: "dbo", Name: "t"}})
	f.Must(err)
	got := map[query.Name]found{}
	for name, table := range catalog.Tables {
		got[name] = found{table.Name, table.View, table.OtherDatabase, table.Deterministic, table.PrimaryKey}
	}
	f.Equal("tables", got, want)
	f.Equal("functions", catalog.Functions, map[query.Name]query.Function{twice: {Deterministic: true, ReadsNoTable: true}, unbound: {}})
	f.Equal("indexes", f.Table("t").Indexes, []query.Index{
		{Columns: []string{"id"}, Unique: true}, {Columns: []string{"b", "a"}, Unique: true},
	})
	f.Equal("rows", f.Table("t").Rows, int64(2))

	f.Exec("CREATE SYNONYM remote FOR elsewhere.shop.dbo.t")
	_, err = f.Source.Lookup(t.Context(), []query.Name{{Name: "remote"}}, nil)
	f.Fails(err, model.RemoteSourceNotAllowed, true)
}

func TestLookupTellsWhatHidesValues(t *testing.T) {
	owner := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, email varchar(40) MASKED WITH (FUNCTION = 'email()'), born date)",
		"CREATE TABLE plain (id int PRIMARY KEY)",
		"ADD SENSITIVITY CLASSIFICATION TO dbo.t.born WITH (LABEL = 'Confidential')",
		"CREATE FUNCTION allowed (@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id > 0",
		"CREATE SECURITY POLICY tenants ADD FILTER PREDICATE dbo.allowed(id) ON dbo.t")
	f := owner.asReader()
	f.grant([]model.TableName{f.Name("t"), f.Name("plain")}, nil)
	masked := func(c query.TableColumn) bool { return c.Masked }
	f.Equal("masked", f.columnsWhere("t", masked), []string{"email"})
	f.Equal("masked for the owner", owner.columnsWhere("t", masked), []string{})
	f.Equal("sensitive", f.columnsWhere("t", func(c query.TableColumn) bool { return c.Sensitive }), []string{"born"})
	f.Equal("filter", f.Table("t").Filter.Code, model.RowLevelSecurity)
	f.Equal("filter of another table", f.Table("plain").Filter, (*model.Issue)(nil))
}

func TestLookupRefusesAnOldCompatibilityLevel(t *testing.T) {
	f := onAnyServer(t, byCDC, "ALTER DATABASE CURRENT SET COMPATIBILITY_LEVEL = 120")
	_, err := f.Source.Lookup(t.Context(), nil, nil)
	f.Fails(err, model.UnsupportedByConnector, true)
}

func TestResultColumns(t *testing.T) {
	f := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT t VALUES (0)")
	f.Equal("a statement that would fail if it ran", len(f.Level("SELECT 1 / id AS n FROM t").Columns), 1)
	for statement, want := range map[string]string{
		"SELECT absent FROM t":            "207 42S22",
		"SELECT id FROM absent":           "208 42S02",
		"SELECT id, COUNT(*) AS n FROM t": "8120 42000",
		"SELECT x.id FROM t":              "4104 42000",
	} {
		_, err := f.Source.ResultColumns(t.Context(), statement)
		if e, ok := errors.AsType[*source.SQLError](err); !ok || fmt.Sprint(e.VendorCode, " ", e.SQLState) != want {
			t.Errorf("%s: got %#v, want %s", statement, err, want)
		}
	}
}

func TestBeforeImages(t *testing.T) {
	const create = `CREATE TABLE t (id int PRIMARY KEY, link int, body nvarchar(max), twice AS link * 2,
		western varchar(5) COLLATE Latin1_General_BIN2, old ntext)`
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		f := onAnyServer(t, kind, create)
		want := map[model.SourceType][]string{byCDC: {"id", "link", "body", "western"}, byTracking: {"id"}}[kind]
		f.Equal("before capture is on", f.columnsWhere("t", withBeforeImage), want)
		f.Track("t")
		f.Equal("once it is", f.columnsWhere("t", withBeforeImage), want)
		f.Equal("captured", len(f.columnsWhere("t", captured)), 6)
	})
}

func TestCaptureWarnings(t *testing.T) {
	f := onStandIn(t, byCDC, "CREATE TABLE small (id int PRIMARY KEY)", "CREATE TABLE large (id int PRIMARY KEY, body varbinary(max))",
		"CREATE PARTITION FUNCTION tens (int) AS RANGE LEFT FOR VALUES (10, 20)",
		"CREATE PARTITION SCHEME by_tens AS PARTITION tens ALL TO ([PRIMARY])",
		"CREATE TABLE parted (id int PRIMARY KEY) ON by_tens (id)")
	f.Exec(defaultWriteLimit)
	warnings := func(table string) []model.Code { return codes(f.Table(table).Capture.Warnings) }
	f.Track("small")
	f.Equal("small", warnings("small"), []model.Code{})
	f.Equal("large", warnings("large"), []model.Code{model.LOBWriteLimit, model.CaptureRestrictsSource})
	f.Equal("partitioned", warnings("parted"), []model.Code{model.PartitionSwitchNotCaptured, model.CaptureRestrictsSource})
	f.Exec("EXEC sp_configure 'max text repl size', -1; RECONFIGURE",
		"EXEC sys.sp_cdc_enable_table 'dbo', 'parted', @role_name = NULL, @allow_partition_switch = 0")
	f.Track("large")
	f.Equal("once cured", slices.Concat(warnings("large"), warnings("parted")), []model.Code{})
}

func TestEnableAddsASecondInstance(t *testing.T) {
	f := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, a int, twice AS id * 2)")
	f.Track("t")
	f.Exec("ALTER TABLE t DROP COLUMN a", "ALTER TABLE t ADD a int")
	f.Equal("a column that was dropped and added again", f.columnsWhere("t", captured), []string{"id"})
	f.Track("t")
	f.Equal("with the second instance", f.columnsWhere("t", captured), []string{"id", "twice", "a"})
	f.Equal("left to do", f.Table("t").Capture.Enable, []string{})

	f.Exec("ALTER TABLE t ADD b int")
	f.Track("t")
	f.Equal("with no room for a third", codes(f.Table("t").Capture.Warnings), []model.Code{model.CaptureColumnsMissing})
	f.Exec("EXEC sys.sp_cdc_disable_table 'dbo', 't', 'dbo_t'")
	f.Track("t")
	f.Equal("with room again", f.columnsWhere("t", captured), []string{"id", "twice", "a", "b"})
}

func TestNamesStayText(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		f := onAnyServer(t, kind, allowSnapshot)
		f.fetchSize(1)
		for _, name := range []string{"o'; ]x. 日本", "o'; ]x. 中国"} {
			f.Exec(fmt.Sprintf("CREATE TABLE %[1]s (%[1]s int PRIMARY KEY)", query.TSQL.Quote(name)))
			r := f.Subscribe("e", f.Track(name, name))
			f.Exec("INSERT " + query.TSQL.Quote(name) + " VALUES (1), (2)")
			f.Equal(name, after(r.Drain()), []string{"1", "2"})
		}
	})
}

func TestEnableFromSeveralProcesses(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		f := onStandIn(t, kind, "CREATE TABLE t (id int PRIMARY KEY)")
		var group sync.WaitGroup
		for range 4 {
			other := fixtureOn(t, f.db, kind, nil)
			group.Go(func() {
				if err := other.Source.Enable(t.Context(), []model.TableName{f.Name("t")}); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		captures := map[model.SourceType]string{byCDC: "cdc.change_tables", byTracking: "sys.change_tracking_tables"}[kind]
		var count int
		f.Must(f.db.DB.QueryRow("SELECT COUNT(*) FROM " + captures).Scan(&count))
		f.Equal("captures", count, 1)
	})
}
