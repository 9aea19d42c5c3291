package setup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// cdcSetup is the mechanism of Change Data Capture.
type cdcSetup struct {
	db      connection.DB
	catalog *catalog.Catalog
}

// An instance holds the facts about a capture instance that are needed to describe its table.
type instance struct {
	name     string
	role     string
	created  time.Time
	switches bool
	// columns are the ids of the columns that it captures and the table still has.
	columns []int32
}

const instanceColumnsSQL = `SELECT t.capture_instance, COALESCE(t.role_name, N''), t.create_date, t.partition_switch, k.column_id
FROM cdc.change_tables AS t JOIN cdc.captured_columns AS k ON k.object_id = t.object_id
WHERE t.source_object_id = @p1 ORDER BY t.create_date, t.object_id`

func (c *cdcSetup) instances(ctx context.Context, t *describedTable) ([]instance, error) {
	var instances []instance
	err := c.db.Each(ctx, instanceColumnsSQL, []any{t.ID}, func(rows *sql.Rows) error {
		var next instance
		var column int32
		if err := rows.Scan(&next.name, &next.role, &next.created, &next.switches, &column); err != nil {
			return err
		}
		if n := len(instances); n == 0 || instances[n-1].name != next.name {
			instances = append(instances, next)
		}
		if slices.ContainsFunc(t.Details, func(d catalog.ColumnDetail) bool { return d.ID == column }) {
			last := &instances[len(instances)-1]
			last.columns = append(last.columns, column)
		}
		return nil
	})
	return instances, err
}

func (c *cdcSetup) describe(ctx context.Context, server *catalog.Server, t *describedTable) error {
	var instances []instance
	if t.TrackedCDC {
		var err error
		instances, err = c.instances(ctx, t)
		if connection.RefusedWith(err, tsql.Forbidden) {
			t.Capture.Obstacle = "the login may not read the schema cdc; have the grants of `rootstream plan --sql` run"
		} else if err != nil {
			return err
		}
	}
	// A change table has whole rows, so it needs no key.
	t.Capture.Enabled = t.TrackedCDC
	t.Capture.Keyless = true
	// Until there is an instance, a table is described as it will be with one.
	fullest := instance{switches: true}
	for _, i := range instances {
		if len(i.columns) >= len(fullest.columns) {
			fullest = i
		}
	}
	complete := true
	for i := range t.Columns {
		column := &t.Columns[i]
		detail := t.Details[i]
		if column.Encrypted {
			column.Obstacle = "Change Data Capture does not support encrypted columns"
		} else if detail.InSet {
			column.Obstacle = "Change Data Capture does not support column sets, as the source type sqlserver-ct does"
		}
		if column.Computed || column.Obstacle != "" {
			continue
		}
		column.Captured = instances == nil || slices.Contains(fullest.columns, detail.ID)
		// The capture job passes text through the database's own code page.
		recoded := datatype.InCodePage(column.Type) && detail.CodePage != server.CodePage
		// Of the large types, only those of length (max) have their old value in every change that alters or deletes it.
		hasOld := !datatype.IsLarge(column.Type) || datatype.IsMax(column.Type)
		column.BeforeImage = column.Captured && hasOld && !recoded
		complete = complete && column.Captured
	}
	for i := range t.Columns {
		if t.Columns[i].Computed { // It changes only when another column does.
			t.Columns[i].Captured = complete && t.Columns[i].Obstacle == ""
		}
	}
	if fullest.switches && !t.ChangeTracking {
		t.warnOfSwitches()
	}
	if err := c.propose(ctx, server, t, instances, complete); err != nil {
		return err
	}
	return c.checkLargeWrites(ctx, t)
}

// propose says how the table gets an instance that has every column, or why it cannot.
func (c *cdcSetup) propose(ctx context.Context, server *catalog.Server, t *describedTable, instances []instance, complete bool) error {
	switch {
	case t.Capture.Obstacle != "" || t.TrackedCDC && complete:
	case server.Express:
		t.Capture.Obstacle = "this edition of SQL Server has no Change Data Capture; use the source type sqlserver-ct"
	case t.MemoryOptimized:
		t.Capture.Obstacle = "it is memory-optimized"
	case t.Columnstore && !t.TrackedCDC:
		t.Capture.Obstacle = "it has a clustered columnstore index"
	case len(instances) > 1:
		t.Capture.Warnings = append(t.Capture.Warnings, model.CaptureColumnsMissing.Issue(
			"both capture instances of %s lack columns, and SQL Server allows no third", t.Name).
			WithHint("Once nobody reads it, drop the older: EXEC sys.sp_cdc_disable_table %s;", instanceArguments(t, instances[0].name)).AsWarning())
		return c.findSecondInstance(ctx, t, instances[0], instances[1])
	default:
		return c.proposeInstance(ctx, server, t)
	}
	return nil
}

// takenSQL reports whether a capture instance's name is in use. If another process has just given the name to the table's first
// instance, the name does not count as taken. Enabling then fails, whereas a free name would create a needless second instance.
const takenSQL = `SELECT COUNT(*) FROM sys.tables WHERE OBJECT_ID(@p1) IS NOT NULL AND object_id = @p2 AND is_tracked_by_cdc = @p3`

// instanceStem is the name of a table's first capture instance. Later ones have a number after it.
func instanceStem(t *describedTable) string {
	const longest = 90 // Of 100 characters, leaving room for a number.
	stem := strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, t.Name.Schema+"_"+t.Name.Name)
	if stem != t.Name.Schema+"_"+t.Name.Name || len(stem) > longest {
		// The id keeps apart the names that differ only in what is left out.
		stem = fmt.Sprintf("%s_%d", stem[:min(len(stem), longest-11)], t.ID)
	}
	return stem
}

// unlessCapturedSQL is the condition that makes a script safe to run twice.
const unlessCapturedSQL = `IF NOT EXISTS (SELECT 1 FROM sys.tables
    WHERE object_id = OBJECT_ID(%s) AND is_tracked_by_cdc = 1 AND OBJECT_ID(%s) IS NOT NULL)
  `

// proposeInstance writes the statements for an instance that has every column, under a name that is free.
func (c *cdcSetup) proposeInstance(ctx context.Context, server *catalog.Server, t *describedTable) error {
	stem := instanceStem(t)
	switch {
	case !server.CDCEnabled:
		statement, err := c.enableDatabase(ctx)
		if err != nil {
			return err
		}
		t.Capture.Enable = []string{statement}
	case !t.TrackedCDC:
		statements, err := c.dropOrphans(ctx, t, stem)
		if err != nil {
			return err
		}
		t.Capture.Enable = statements
		t.orphanDrops = len(statements)
	}
	name := stem
	for n := 2; server.CDCEnabled; n++ {
		var taken bool
		if _, err := c.db.One(ctx, takenSQL, []any{"cdc." + quote(name+"_CT"), t.ID, t.TrackedCDC}, &taken); err != nil {
			return err
		}
		if !taken {
			break
		}
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	role := "NULL"
	if t.TrackedCDC {
		role = literal(secondInstanceRole)
	}
	// Net changes would add an index to the change table, and are never asked for.
	condition := fmt.Sprintf(unlessCapturedSQL, literal(quoteTable(t.Name)), literal("cdc."+quote(name+"_CT")))
	t.Capture.Enable = append(t.Capture.Enable, condition+
		"EXEC sys.sp_cdc_enable_table "+instanceArguments(t, name)+", @role_name = "+role+", @supports_net_changes = 0"+columnList(t)+";")
	return nil
}

// columnList is the argument that leaves out the columns that cannot be captured, if the table has any.
func columnList(t *describedTable) string {
	var names []string
	for _, column := range t.Columns {
		if column.Obstacle == "" {
			names = append(names, quote(column.Name))
		}
	}
	if len(names) == len(t.Columns) {
		return ""
	}
	return ", @captured_column_list = " + literal(strings.Join(names, ", "))
}

func instanceArguments(t *describedTable, instance string) string {
	return fmt.Sprintf("@source_schema = %s, @source_name = %s, @capture_instance = %s",
		literal(t.Name.Schema), literal(t.Name.Name), literal(instance))
}

// enableDatabase is the statement that turns CDC on for the database. Microsoft's
// procedure needs the role sysadmin, which nobody is given on Amazon RDS.
func (c *cdcSetup) enableDatabase(ctx context.Context) (string, error) {
	h, err := c.catalog.ReadHost(ctx)
	if h.OnRDS {
		return "EXEC msdb.dbo.rds_cdc_enable_db " + literal(h.Database) + ";", err
	}
	return "EXEC sys.sp_cdc_enable_db;", err
}
