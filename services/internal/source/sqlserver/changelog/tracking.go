package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
)

// tracking is the mechanism of Change Tracking, which lists each changed row
// once, by its primary key, under the last version that changed it.
//
// Ranges are therefore read past their end. A row that has changed again since the head was read is given now, and once
// more in the next window. Otherwise a row that changes all the time would never be given. For the same reason the masks
// of changed columns are not used: a mask may lack the change of an earlier window.
type tracking struct {
	db      connection.DB
	catalog *catalog.Catalog
}

func (t tracking) readHead(ctx context.Context, state, _ *captureState) error {
	// The time is coarse so that an idle entity's position seldom needs saving.
	state.headTime = state.Now.Truncate(time.Minute)
	_, err := t.db.Under(state.Isolation).One(ctx, `SELECT CHANGE_TRACKING_CURRENT_VERSION()`, nil, &state.head)
	return err
}

// A truncate moves begin_version. Switching tracking off and on does too, and makes a new internal table.
var trackedSQL = `SELECT ` + connection.NameIndex + `, o.object_id,
  COALESCE((SELECT TOP (1) i.object_id FROM sys.internal_tables AS i WHERE i.parent_object_id = o.object_id AND i.internal_type = 209), 0),
  COALESCE(t.begin_version, 0), o.modify_date, CHANGE_TRACKING_MIN_VALID_VERSION(o.object_id)
FROM ` + connection.NamedIn("sys.tables", "object_id, modify_date") + `
CROSS APPLY (SELECT TOP (1) begin_version FROM sys.change_tracking_tables WHERE object_id = o.object_id) AS t`

func (t tracking) captures(ctx context.Context, _ *captureState, tables []model.TableName) (connection.TableRows[capture], error) {
	return connection.ReadUnlocked(ctx, t.db, trackedSQL, tables, func(scan func(...any) error) (next capture, err error) {
		var altered time.Time
		var valid sql.NullInt64
		err = scan(&next.Table, &next.Store, &next.Began, &altered, &valid)
		next.history.Altered = altered.UnixMilli()
		next.lowWater = commitOfVersion(valid.Int64)
		next.hidden = !valid.Valid
		return next, err
	})
}

func (t tracking) layout(ctx context.Context, of capture) (*layout, error) {
	key, err := t.catalog.KeyColumns(ctx, of.Table)
	if err != nil {
		return nil, err
	}
	l := &layout{key: key, columns: map[string]storedColumn{}}
	for _, column := range key {
		l.columns[column.Name] = storedColumn{Column: column}
	}
	return l, nil
}

const versionColumn = "c.SYS_CHANGE_VERSION"

func (t tracking) changes(args *sqlread.Args, rng changeRange) (from, commit string) {
	return fmt.Sprintf("CHANGETABLE(CHANGES %s, %s) AS c", quoteTable(rng.table), connection.Bind(args, rng.after.version())), versionColumn
}

// page orders by version and then by key. A row that changes between two pages
// moves to the end, so none is passed over.
func (t tracking) page(ctx context.Context, state *captureState, rng changeRange, after *record, limit int) ([]record, error) {
	var scanner recordScanner
	scanner.lead = []any{&scanner.next.commit, &scanner.next.operation}
	operation := fmt.Sprintf("CASE c.SYS_CHANGE_OPERATION WHEN N'D' THEN %d WHEN N'I' THEN %d ELSE %d END", deleted, inserted, keyOnly)
	selected := []string{versionColumn, operation}
	for _, column := range slices.Concat(rng.tracked.Carry, rng.key) {
		selected = append(selected, datatype.SelectExpression("c."+quote(column.Name), column.Type))
	}
	order := []string{versionColumn}
	for _, column := range rng.key {
		order = append(order, "c."+quote(column.Name))
	}
	var args sqlread.Args
	from, _ := t.changes(&args, rng)
	// A row that was inserted past the range's end is left to the next window, so that no row is given as new twice.
	from += fmt.Sprintf("\nWHERE (c.SYS_CHANGE_OPERATION <> N'I' OR COALESCE(c.SYS_CHANGE_CREATION_VERSION, 0) <= %s)",
		connection.Bind(&args, rng.through.version()))
	if after != nil {
		bounds := []string{connection.Bind(&args, after.commit.version())}
		for i, value := range after.values[len(rng.tracked.Carry):] {
			bound, ok := datatype.BindValue(&args, rng.key[i].Type, model.Value(value))
			if !ok {
				return nil, model.NotCapturable.Issue("the changes of %s cannot be paged by its key column %s, of type %s",
					rng.table, rng.key[i].Name, rng.key[i].Type.Name).Fatal()
			}
			bounds = append(bounds, bound)
		}
		var ranges []string
		same := ""
		for i, column := range order {
			ranges = append(ranges, same+column+" > "+bounds[i])
			same += column + " = " + bounds[i] + " AND "
		}
		from += fmt.Sprintf("\n  AND %s >= %s AND ((%s))", versionColumn, bounds[0], strings.Join(ranges, ")\n  OR ("))
	}
	statement := fmt.Sprintf("SELECT TOP (%d) %s\nFROM %s\nORDER BY %s", limit, strings.Join(selected, ", "), from, strings.Join(order, ", "))
	err := t.db.Under(state.Isolation).Each(ctx, statement, args, scanner.scan)
	return scanner.records, err
}

// A change is written by its own transaction, so it is there at once, and visible when its row is.
func (t tracking) awaitCapture(context.Context) error                                  { return nil }
func (t tracking) awaitVisible(context.Context, *captureState, changeRange, int) error { return nil }

// Versions have no times. The recovery fork is what tells of a restore.
func (t tracking) timeOf(context.Context, commit) (time.Time, error)  { return time.Time{}, nil }
func (t tracking) recognizes(context.Context, position) (bool, error) { return true, nil }

func (t tracking) label(c commit) string { return strconv.FormatInt(c.version(), 10) }

const trackingSettingsSQL = `SELECT is_auto_cleanup_on, ` +
	`retention_period * CASE retention_period_units WHEN 1 THEN 1 WHEN 2 THEN 60 ELSE 1440 END
FROM sys.change_tracking_databases WHERE database_id = DB_ID()`

func (t tracking) readHealth(ctx context.Context, _ *captureState, _ captureHealth) (captureHealth, error) {
	var cleans bool
	var minutes int64
	if _, err := t.db.One(ctx, trackingSettingsSQL, nil, &cleans, &minutes); err != nil || !cleans {
		return captureHealth{}, err
	}
	const century = 100 * 365 * 24 * 60 // More would overflow.
	return captureHealth{retention: time.Duration(min(minutes, century)) * time.Minute}, nil
}
