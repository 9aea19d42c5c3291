package changelog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// Besides changes, the log holds rows of these kinds.
const (
	// opStart gives a new subscription a row for its first position. Its layout is 0.
	opStart source.Op = 0
	// opGap says that changes of the layout's table before it may be missing.
	opGap source.Op = 9
)

// A triggerCheck compares a table's triggers with those that its subscribers need.
type triggerCheck struct {
	name string
	// table is nil if the table is gone. installed is nil if it has no layout, and wanted is nil if it should have none.
	table             *schema.Table
	installed, wanted *trigger.Layout
	// fault says why changes may have gone unlogged. It is empty if none were missed.
	fault string
	// notFirst is set when one of the application's triggers fires before ours.
	notFirst bool
}

func (inv *inventory) checkTriggers(ctx context.Context, tx Tx, name string) (*triggerCheck, error) {
	t, err := inv.table(ctx, tx, name)
	if err != nil {
		return nil, err
	}
	folded := sqltext.Fold(name)
	check := &triggerCheck{name: name, table: t, installed: inv.installed[folded]}
	if t == nil {
		check.fault = "was dropped or renamed"
		return check, nil
	}
	if Obstacle(t) == "" {
		check.wanted = trigger.LayoutFor(t, slices.Collect(maps.Values(inv.followers[folded])))
	}
	if check.installed == nil {
		check.fault = "has not been followed"
		return check, nil
	}
	var present []string
	for _, o := range inv.tables[folded].triggers {
		present = append(present, o.sql)
	}
	earlier := check.installed.RunningEarlier(present)
	check.notFirst = len(earlier) > 0
	switch {
	case !subset(check.installed.Triggers, present):
		check.fault = "has lost a trigger of Rootstream's, was recreated, or has had a column renamed"
	case !subset(trigger.Conflicts(t), check.installed.Conflicts):
		check.fault = "has a new unique index, through which OR REPLACE may have removed rows unseen"
	case slices.ContainsFunc(earlier, trigger.MayEndStatement):
		check.fault = "has a new AFTER trigger that can end a statement before Rootstream's triggers fire"
	}
	return check, nil
}

// checkAll fills in the checks of the tables that have a subscriber.
func (inv *inventory) checkAll(ctx context.Context, tx Tx) (err error) {
	inv.checks = make(map[string]*triggerCheck, len(inv.followers))
	for _, row := range inv.subscribers {
		for _, n := range row.needs {
			if name := sqltext.Fold(n.Table); inv.checks[name] == nil {
				if inv.checks[name], err = inv.checkTriggers(ctx, tx, n.Table); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// upToDate reports whether the triggers are sound and just what is needed.
func (check *triggerCheck) upToDate() bool {
	if check.wanted == nil || check.installed == nil {
		return check.wanted == nil && check.installed == nil
	}
	sameColumns := slices.Equal(check.wanted.Carry, check.installed.Carry) && slices.Equal(check.wanted.Watch, check.installed.Watch)
	return check.fault == "" && !check.notFirst && sameColumns && slices.Equal(check.wanted.Conflicts, check.installed.Conflicts)
}

// gap gives an error if changes may have gone unlogged.
func (check *triggerCheck) gap() error {
	if check.fault == "" {
		return nil
	}
	return model.RebuildRequired.Issue("table %s %s", check.name, check.fault).Fatal()
}

// updateTriggers replaces a table's triggers by those that its subscribers need. Where changes may have gone
// unlogged it says so in the log, for the entities that have yet to read that far.
func (e *editor) updateTriggers(ctx context.Context, table string) error {
	check, err := e.checkTriggers(ctx, e.tx, table)
	if err != nil || check.upToDate() {
		return err
	}
	if err := e.dropTriggers(ctx, check); err != nil || check.wanted == nil {
		return err
	}
	l := check.wanted
	err = e.tx.QueryRowContext(ctx, "INSERT INTO rootstream_layouts (table_name, installed, definition) VALUES (?, 1, '') RETURNING id",
		l.Table).Scan(&l.ID)
	if err != nil {
		return err
	}
	l.Triggers = l.Statements(check.table)
	entry := e.tables[sqltext.Fold(table)]
	for _, statement := range l.Triggers {
		if err := e.exec(ctx, statement); err != nil {
			return err
		}
		entry.triggers = append(entry.triggers, object{sql: statement})
	}
	e.putLayout(l, true)
	err = e.exec(ctx, "UPDATE rootstream_layouts SET definition = ? WHERE id = ?", jsonText(l), l.ID)
	if err != nil || check.fault == "" {
		return err
	}
	return e.exec(ctx, "INSERT INTO rootstream_log (layout, op) VALUES (?, ?)", l.ID, opGap)
}

func (e *editor) dropTriggers(ctx context.Context, check *triggerCheck) error {
	var names []string
	for _, kind := range trigger.Kinds {
		names = append(names, trigger.Name(kind, check.name))
		if err := e.exec(ctx, "DROP TRIGGER IF EXISTS "+quote(trigger.Name(kind, check.name))); err != nil {
			return err
		}
	}
	folded := sqltext.Fold(check.name)
	if entry := e.tables[folded]; entry != nil {
		// The triggers that this editor has made are listed without a name.
		ours := func(o object) bool { return o.name == "" || sqltext.IndexOfName(names, o.name) >= 0 }
		entry.triggers = slices.DeleteFunc(entry.triggers, ours)
	}
	if check.installed == nil {
		return nil
	}
	delete(e.installed, folded)
	return e.exec(ctx, "UPDATE rootstream_layouts SET installed = 0 WHERE id = ?", check.installed.ID)
}

// widenLog gives the log room for the two images of the widest layout. Its columns
// have no declared type, so that a value is kept exactly.
func (e *editor) widenLog(ctx context.Context) error {
	var width int
	err := e.tx.QueryRowContext(ctx, "SELECT count(*) FROM pragma_table_info('rootstream_log') WHERE name GLOB 'before*'").Scan(&width)
	for ; err == nil && width < e.widest; width++ {
		const addColumns = "ALTER TABLE rootstream_log ADD COLUMN %s; ALTER TABLE rootstream_log ADD COLUMN %s"
		err = e.exec(ctx, fmt.Sprintf(addColumns, trigger.BeforeColumn(width), trigger.AfterColumn(width)))
	}
	return err
}
