package changelog

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// An inventory is the file's schema, subscribers and layouts, as one transaction saw them. The maps of tables are keyed by
// case-folded name. An editor keeps its own inventory up to date. The poller's is shared by all logs, and does not change.
type inventory struct {
	// prepared is set if the file has all of our tables.
	prepared bool
	summary  schema.Summary
	// earlierObjects holds the Objects of the stored summaries, by digest.
	earlierObjects map[string][]byte
	tables         map[string]*tableEntry
	definitions    *definitions
	// subscribers holds the rows of rootstream_subscribers by key, and followers holds their needs by table and key.
	subscribers map[string]subscriber
	followers   map[string]map[string]trigger.Need
	// layouts holds every layout that a table has had, and installed the present one. tableOf gives the table of a layout's id.
	layouts   map[string][]*trigger.Layout
	installed map[string]*trigger.Layout
	tableOf   map[int64]string
	// widest is the most columns that a layout carries.
	widest int

	// checks holds the check of each table that has a subscriber. Only the poller fills it in.
	checks map[string]*triggerCheck
	// accounted remembers the results of accountsFor, since most logs ask about the same earlier schema.
	accounted sync.Map
}

// An object is a row of sqlite_schema.
type object struct {
	kind, name, table, sql string
	// columns is 0 for anything but a table with a root page. A virtual table has none, and its module may be missing here.
	columns uint16
}

// A tableEntry is what sqlite_schema holds for a table or view.
type tableEntry struct {
	object
	// text is the SQL of the table and its indexes.
	text string
	// triggers are all of the table's triggers, oldest first.
	triggers []object
}

func (f *Follower) readInventory(ctx context.Context, tx Tx) (*inventory, error) {
	inv := &inventory{
		definitions: &f.definitions, earlierObjects: map[string][]byte{}, tables: map[string]*tableEntry{},
		subscribers: map[string]subscriber{}, followers: map[string]map[string]trigger.Need{},
		layouts: map[string][]*trigger.Layout{}, installed: map[string]*trigger.Layout{}, tableOf: map[int64]string{},
	}
	var err error
	if inv.summary.Version, err = schemaVersion(ctx, tx); err != nil {
		return nil, err
	}
	if err := inv.readSchema(ctx, tx); err != nil {
		return nil, err
	}
	if inv.prepared, err = prepared(ctx, tx); !inv.prepared {
		return inv, err
	}
	if err := inv.readSubscribers(ctx, tx); err != nil {
		return nil, err
	}
	return inv, inv.readLayouts(ctx, tx)
}

func (inv *inventory) readSchema(ctx context.Context, tx Tx) error {
	var objects []object
	var o object
	err := each(ctx, tx, []any{&o.kind, &o.name, &o.table, &o.sql, &o.columns}, func() error {
		objects = append(objects, o)
		return nil
	}, `SELECT type, name, tbl_name, sql,
		CASE WHEN type = 'table' AND rootpage > 0 THEN (SELECT count(*) FROM pragma_table_xinfo(s.name)) ELSE 0 END
		FROM sqlite_schema s WHERE sql IS NOT NULL ORDER BY rowid`)
	if err != nil {
		return err
	}
	for _, o := range objects {
		name := sqltext.Fold(o.table)
		if inv.tables[name] == nil {
			inv.tables[name] = &tableEntry{}
		}
		switch entry := inv.tables[name]; o.kind {
		case "trigger":
			entry.triggers = append(entry.triggers, o)
		case "index":
			entry.text += o.sql + ";"
		default:
			entry.object = o
			entry.text += o.sql + ";"
		}
	}
	inv.summary.SetObjects(summarize(objects))
	return nil
}

func (inv *inventory) readSubscribers(ctx context.Context, tx Tx) error {
	var key string
	var row subscriber
	return each(ctx, tx, []any{&key, &row.confirmed, &row.text}, func() error {
		row.needs = nil
		if err := json.Unmarshal([]byte(row.text), &row.needs); err != nil {
			return err
		}
		inv.putSubscriber(key, row)
		return nil
	}, "SELECT entity, confirmed, needs FROM rootstream_subscribers")
}

func (inv *inventory) putSubscriber(key string, row subscriber) {
	inv.dropSubscriber(key)
	inv.subscribers[key] = row
	for _, n := range row.needs {
		name := sqltext.Fold(n.Table)
		if inv.followers[name] == nil {
			inv.followers[name] = map[string]trigger.Need{}
		}
		inv.followers[name][key] = n
	}
}

func (inv *inventory) dropSubscriber(key string) {
	for _, n := range inv.subscribers[key].needs {
		delete(inv.followers[sqltext.Fold(n.Table)], key)
	}
	delete(inv.subscribers, key)
}

// readLayouts reads rootstream_layouts. Its rows with an id below 1 belong to no table, and are described in summary.go.
func (inv *inventory) readLayouts(ctx context.Context, tx Tx) error {
	var id int64
	var installed bool
	var definition []byte
	return each(ctx, tx, []any{&id, &installed, &definition}, func() error {
		if id < 1 {
			return inv.readSchemaRecord(id, definition)
		}
		layout := &trigger.Layout{ID: id}
		if err := json.Unmarshal(definition, layout); err != nil {
			return err
		}
		inv.putLayout(layout, installed)
		return nil
	}, "SELECT id, installed, definition FROM rootstream_layouts")
}

func (inv *inventory) putLayout(layout *trigger.Layout, installed bool) {
	name := sqltext.Fold(layout.Table)
	inv.layouts[name] = append(inv.layouts[name], layout)
	inv.tableOf[layout.ID] = name
	inv.widest = max(inv.widest, len(layout.Carry))
	if installed {
		inv.installed[name] = layout
	}
}

// definitions keeps the definitions of tables from one inventory to the next, since each takes several statements to read.
type definitions struct {
	mu     sync.Mutex
	byName map[string]definition
}

type definition struct {
	// text is the tableEntry's text at the time of reading.
	text  string
	table *schema.Table
}

// table gives a definition, or nil if there is none of that name. The transaction must be the inventory's.
func (inv *inventory) table(ctx context.Context, tx Tx, name string) (*schema.Table, error) {
	name = sqltext.Fold(name)
	entry := inv.tables[name]
	switch {
	case entry == nil || entry.kind == "":
		return nil, nil
	case entry.kind == "view":
		return &schema.Table{Name: entry.name, Kind: "view"}, nil
	case entry.columns == 0:
		return &schema.Table{Name: entry.name, Kind: "virtual"}, nil
	}
	kept := inv.definitions
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if known := kept.byName[name]; known.text == entry.text {
		return known.table, nil
	}
	table, err := tx.Table(ctx, entry.name)
	if err != nil {
		return nil, err
	}
	if kept.byName == nil {
		kept.byName = map[string]definition{}
	}
	kept.byName[name] = definition{text: entry.text, table: table}
	return table, nil
}
