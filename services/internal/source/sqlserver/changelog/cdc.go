package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
	"github.com/rootstream/rootstream/streams/timing"
)

// cdc is the mechanism of Change Data Capture. It reads the change tables directly, because CDC's functions
// read uncommitted rows, and lack the column that orders the changes of a transaction.
type cdc struct {
	db        connection.DB
	catalog   *catalog.Catalog
	isolation *connection.Shared[connection.Isolation]
	limits    *atomic.Pointer[model.Limits]
	scans     connection.Shared[scans]
	// retentionSource is an index into retentionSources. Only readHealth uses it, one call at a time.
	retentionSource int
}

// Each scan of the capture job commits cdc.lsn_time_mapping together with all change tables. So they hold whole transactions
// up to the mapping's newest row, which is what sys.fn_cdc_get_max_lsn gives.
const headSQL = `SELECT TOP (1) m.start_lsn, m.tran_end_time,
  (SELECT b.tran_end_time FROM cdc.lsn_time_mapping AS b WHERE b.start_lsn = CAST(@p1 AS binary(10))), GETDATE()
FROM cdc.lsn_time_mapping AS m ORDER BY m.start_lsn DESC`

func (c *cdc) readHead(ctx context.Context, state, before *captureState) error {
	var headTime, earlier sql.NullTime
	if state.CDCEnabled {
		db := c.db.Under(state.Isolation)
		if _, err := db.One(ctx, headSQL, []any{before.head[:]}, &state.head, &headTime, &earlier, &state.Now); err != nil {
			return err
		}
	}
	state.headTime = headTime.Time
	if !earlier.Time.Equal(before.headTime) {
		state.generation++
	}
	return nil
}

// An instance of a table that is not tracked is an orphan, and captures nothing.
var instancesSQL = `SELECT ` + connection.NameIndex + `, t.source_object_id, t.object_id, t.create_date, t.capture_instance, t.start_lsn,
  t.partition_switch, o.modify_date, p.partitions, p.trees, ` + shapeSQL + `,
  ` + trackingSQL + `,
  ` + switchedSQL + `,
  ` + retypesSQL + `,
  CASE HAS_PERMS_BY_NAME(N'cdc.' + QUOTENAME(t.capture_instance + N'_CT'), 'OBJECT', 'SELECT', N'[__$start_lsn]', 'COLUMN')
    WHEN 1 THEN 0 ELSE 1 END
FROM ` + connection.NamedIn("sys.tables", "object_id, modify_date, is_tracked_by_cdc") + `
JOIN cdc.change_tables AS t ON t.source_object_id = o.object_id AND o.is_tracked_by_cdc = 1
CROSS APPLY (` + treesSQL + `) AS p
ORDER BY t.create_date, t.object_id`

func (c *cdc) captures(ctx context.Context, state *captureState, tables []model.TableName) (connection.TableRows[capture], error) {
	if !state.CDCEnabled {
		return connection.TableRows[capture]{}, nil
	}
	return connection.ReadUnlocked(ctx, c.db, instancesSQL, tables, func(scan func(...any) error) (next capture, err error) {
		var created, altered time.Time
		var switched sql.NullTime
		var start commit
		var allowsSwitch bool
		err = scan(&next.Table, &next.Store, &created, &next.instance, &start, &allowsSwitch,
			&altered, &next.partitions, &next.storage.Trees, &next.storage.Shape, &next.storage.Tracking, &switched,
			&next.history.Retypes, &next.forbidden)
		next.history.Altered = altered.UnixMilli()
		if switched.Valid {
			next.storage.Switched = switched.Time.UnixMilli()
		}
		next.Began = created.UnixMilli()
		next.lowWater = start.previous()
		next.pending = start == commit{}
		next.storage.Altered = altered.UnixMilli()
		next.forbidsSwitch = !allowsSwitch
		return next, err
	})
}

// Columns are matched by id: one that was dropped and added again is not the captured one.
const capturedSQL = `SELECT c.name, k.column_name, k.column_ordinal, c.is_computed,
  ` + catalog.TypeNameSQL + `, c.max_length, c.precision, c.scale, c.collation_name
FROM cdc.captured_columns AS k JOIN sys.columns AS c ON c.object_id = @p1 AND c.column_id = k.column_id
WHERE k.object_id = @p2`

// commandsSQL asks whether a change table has __$command_id, which early builds of SQL Server 2016 lack.
const commandsSQL = `SELECT COUNT(*) FROM sys.columns WHERE object_id = @p1 AND name = N'__$command_id'`

func (c *cdc) layout(ctx context.Context, of capture) (*layout, error) {
	l := &layout{columns: map[string]storedColumn{}}
	err := c.db.Each(ctx, capturedSQL, []any{of.Table, of.Store}, func(rows *sql.Rows) error {
		var name string
		var column storedColumn
		var computed bool
		var d datatype.Declaration
		err := rows.Scan(&name, &column.Name, &column.bit, &computed, &d.Name, &d.Bytes, &d.Precision, &d.Scale, &d.Collation)
		column.Type = d.Type()
		if !computed { // A computed column is always NULL there.
			l.columns[name] = column
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := c.db.One(ctx, commandsSQL, []any{of.Store}, &l.commands); err != nil {
		return nil, err
	}
	key, err := c.catalog.PrimaryKey(ctx, of.Table)
	if err != nil {
		return nil, err
	}
	for _, name := range key {
		column, ok := l.columns[name]
		if !ok || column.Name != name {
			l.key = nil
			break
		}
		l.key = append(l.key, column.Column)
	}
	return l, nil
}

// The columns of a change table's clustered index, under the alias c.
const (
	lsnColumn       = "c.[__$start_lsn]"
	commandColumn   = "c.[__$command_id]"
	sequenceColumn  = "c.[__$seqval]"
	operationColumn = "c.[__$operation]"
)

func changeTable(c capture) string { return "cdc." + quote(c.instance+"_CT") + " AS c" }

func bindLSN(args *sqlread.Args, c commit) string {
	return "CAST(" + connection.Bind(args, c[:]) + " AS binary(10))"
}

func lsnsAfter(args *sqlread.Args, after, through commit) string {
	return fmt.Sprintf("%[1]s > %[2]s AND %[1]s <= %[3]s", lsnColumn, bindLSN(args, after), bindLSN(args, through))
}

func (c *cdc) changes(args *sqlread.Args, rng changeRange) (from, commit string) {
	inRange := lsnsAfter(args, rng.after, rng.through)
	return fmt.Sprintf("%s WHERE %s AND %s <> %d", changeTable(rng.capture), inRange, operationColumn, oldImage), lsnColumn
}

// VisibilityWait is for how long a captured commit is given to become visible.
const VisibilityWait = 2 * time.Second

// The lock timeout ends with the statement's batch, which has parameters.
const visibleSQL = `SET LOCK_TIMEOUT %d;
SELECT COUNT_BIG(*) FROM (SELECT TOP (%s) %s FROM %s ORDER BY %s DESC) AS r
JOIN %s AS t WITH (READCOMMITTEDLOCK) ON %s`

// awaitVisible waits until versioned reads see a range's newest changes. A commit can be captured a moment before such reads
// see it. The commit's locks are released only once it is visible, so a locking read of the changed rows waits just long
// enough. A lock that outlasts VisibilityWait is assumed to belong to a later transaction.
func (c *cdc) awaitVisible(ctx context.Context, state *captureState, rng changeRange, changes int) error {
	if !state.Snapshot && !state.ReadCommittedSnapshot {
		return nil // Every read takes locks.
	}
	if rng.key == nil {
		return timing.Sleep(ctx, VisibilityWait-time.Since(state.taken))
	}
	var key, equal []string
	for _, column := range rng.key {
		name := quote(column.Name)
		key = append(key, "c."+name)
		equal = append(equal, "t."+name+" = "+datatype.Collated("r."+name, column.Type))
	}
	var args sqlread.Args
	from, _ := c.changes(&args, rng)
	count := connection.Bind(&args, changes)
	statement := fmt.Sprintf(visibleSQL, VisibilityWait.Milliseconds(), count, strings.Join(key, ", "), from, lsnColumn,
		quoteTable(rng.table), strings.Join(equal, " AND "))
	_, err := c.db.One(ctx, statement, args, new(int64))
	if connection.StatementRefused(err) { // The login may not read the key, or the table has changed.
		return timing.Sleep(ctx, VisibilityWait-time.Since(state.taken))
	}
	if connection.RefusedWith(err, connection.LockTimeout) {
		return nil
	}
	return err
}

const mappingSQL = `SELECT TOP (1) start_lsn, tran_end_time FROM cdc.lsn_time_mapping
WHERE start_lsn <= CAST(@p1 AS binary(10)) ORDER BY start_lsn DESC`

func (c *cdc) timeOf(ctx context.Context, lsn commit) (time.Time, error) {
	var found commit
	var at sql.NullTime
	if _, err := c.db.One(ctx, mappingSQL, []any{lsn[:]}, &found, &at); err != nil || found != lsn {
		return time.Time{}, err
	}
	return at.Time, nil
}

// recognizes looks for the position's commit in the log. After a restore its LSN is missing, or has another commit time. If
// the log has nothing that old, cleanup has removed it, and the captures' low-water marks tell whether changes were lost.
func (c *cdc) recognizes(ctx context.Context, p position) (bool, error) {
	if p.Time.IsZero() {
		return true, nil
	}
	var lsn commit
	var at sql.NullTime
	found, err := c.db.One(ctx, mappingSQL, []any{p.Commit[:]}, &lsn, &at)
	return !found || lsn == p.Commit && at.Time.Equal(p.Time), err
}

func (c *cdc) label(lsn commit) string { return fmt.Sprintf("0x%X", lsn[:]) }
