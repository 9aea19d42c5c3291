package changelog

import (
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// ALTER TABLE ... SWITCH moves rows into or out of a table under CDC, and no change table records that. It leaves two traces:
// sys.partitions shows a different heap or B-tree for the rows, and the table's modify_date moves, as for any ALTER. Change
// Tracking needs no such check, because the server refuses to switch a tracked table.
//
// Index maintenance or a change of the columns leaves the same traces, and can hide those of a switch. So every ALTER counts
// as a switch, unless the server would have refused a switch. An entity that stops at a gap must still be able to follow a plain
// change of the columns, so after such a change it compares its target with the source instead.

// A storage holds the catalog values that a switch changes, and the values that can rule a switch out.
type storage struct {
	// Trees is a checksum of the ids of the heaps or B-trees that hold the rows.
	Trees string `json:"trees"`
	// Altered is the table's modify_date, in milliseconds.
	Altered int64 `json:"altered"`
	// Shape is a checksum of the columns and the primary key. A switch never changes it, so a new Shape explains a new Altered.
	Shape string `json:"shape,omitempty"`
	// Tracking names the table's Change Tracking, if it has that too. It differs once tracking has been off.
	Tracking string `json:"tracking,omitempty"`
	// Switched is a time on the server's clock, in milliseconds. In a capture it is that of the last switch
	// in cdc.ddl_history. In a table's position, every switch up to it is covered by a snapshot or a sweep.
	Switched int64 `json:"switched,omitempty"`
}

// treesSQL gives the partitions of the table o: their number, and storage.Trees.
const treesSQL = `SELECT COUNT(*) AS partitions,
    CONCAT(SUM(CAST(hobt_id AS decimal(38, 0))), N'/', SUM(CAST(hobt_id AS decimal(38, 0)) * partition_number)) AS trees
  FROM sys.partitions WHERE object_id = o.object_id AND index_id IN (0, 1)`

// shapeSQL is storage.Shape of the table o. A change that it misses counts as a switch.
const shapeSQL = `CONCAT(
  (SELECT SUM(c.column_id * (CAST(c.system_type_id AS bigint) * 1000003 + CAST(c.max_length AS bigint) * 101
      + CAST(c.precision AS bigint) * 7 + CAST(c.scale AS bigint) * 2 + CAST(c.is_nullable AS bigint)))
    FROM sys.columns AS c WHERE c.object_id = o.object_id),
  N'/', (SELECT COUNT(*) FROM sys.indexes AS i WHERE i.object_id = o.object_id AND i.is_primary_key = 1))`

// trackingSQL is storage.Tracking of the table o. Tracking that is turned on again has a new internal table,
// which few logins can see, and begins at the current version. So a login that cannot see that table gets a
// value only once the current version has moved past begin_version.
const trackingSQL = `COALESCE((SELECT TOP (1) CONCAT(k.begin_version, N'/', i.object_id) FROM sys.change_tracking_tables AS k
    LEFT JOIN sys.internal_tables AS i ON i.parent_object_id = o.object_id AND i.internal_type = 209
    WHERE k.object_id = o.object_id AND (i.object_id IS NOT NULL OR k.begin_version < CHANGE_TRACKING_CURRENT_VERSION())), N'')`

// switchedSQL is storage.Switched of the table o. One of Microsoft's pages promises a row for every DDL
// statement, and another only for changes of columns. So a row proves a switch, and its absence proves nothing.
const switchedSQL = `(SELECT MAX(h.ddl_time) FROM cdc.ddl_history AS h WHERE h.source_object_id = o.object_id
    AND h.ddl_command COLLATE Latin1_General_CI_AS LIKE N'%[^a-z0-9_]switch[^a-z0-9_]%'
    AND h.ddl_command COLLATE Latin1_General_CI_AS LIKE N'%[^a-z0-9_]to[^a-z0-9_]%')`

// storageCovered is a table's storage for a position whose snapshot or sweep is still to come.
func (state *captureState) storageCovered(c capture) storage {
	covered := c.storage
	if c.instance != "" {
		covered.Switched = max(covered.Switched, state.Now.UnixMilli())
	}
	return covered
}

// checkSwitches looks for rows that were switched into or out of a table since the position.
// It then brings the position's storage up to date, so that an ALTER is judged once.
func (l *log) checkSwitches(state *captureState, table model.TableName) error {
	name := quoteTable(table)
	captures := state.captures[table]
	saved, hasSaved := l.at.Tables[name]
	if !hasSaved || captures[0].instance == "" {
		return nil
	}
	before := saved.Storage
	now := captures[0].storage
	if before.Trees == "" {
		// A position of format 1 has no storage. Only an ALTER after it gives a reason to doubt.
		before = now
		if at := l.at.Time.UnixMilli(); !l.at.Time.IsZero() {
			before.Altered = min(now.Altered, at)
			before.Switched = at
			before.Tracking = ""
		}
	}
	if mayHaveSwitched(before, saved.Began, captures) {
		reason := fmt.Errorf("rows of %s may have been switched in or out: it or one of its indexes was altered, which looks the same", table)
		switch {
		case !l.stopsAtGap || l.writeOnly:
			l.doubt = reason
		case onlyColumnsChanged(before, captures[0]):
			l.doubt = source.ErrRewritten
		default:
			return model.RebuildRequired.Issue("%v; `rootstream plan` says how to let maintenance pass", reason).Fatal()
		}
		now = state.storageCovered(captures[0])
	} else {
		now.Switched = before.Switched
	}
	saved.Storage = now
	l.at.Tables[name] = saved
	return nil
}

// mayHaveSwitched reports whether rows may have been switched into or out of a table since the storage in before was
// recorded. began is the creation time of the capture instance that the table was read from.
func mayHaveSwitched(before storage, began int64, captures []capture) bool {
	now := captures[0].storage
	tracked := before.Tracking != "" && before.Tracking == now.Tracking
	// An instance with @allow_partition_switch = 0 has made every switch fail since it began.
	forbidden := tracked || slices.ContainsFunc(captures, func(c capture) bool { return c.forbidsSwitch && c.Began <= began })
	altered := before.Trees != now.Trees || before.Altered != now.Altered
	return now.Switched > before.Switched || altered && !forbidden
}

// onlyColumnsChanged reports whether a change of the columns explains all that has happened to a table that is not partitioned.
// Its rows may still have been switched out and back.
func onlyColumnsChanged(before storage, table capture) bool {
	now := table.storage
	return table.partitions <= 1 && before.Trees == now.Trees && before.Shape != now.Shape && now.Switched <= before.Switched
}
