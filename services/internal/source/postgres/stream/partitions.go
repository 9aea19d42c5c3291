package stream

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// The stream names the leaf that a row is in, and not the table that is published. A leaf that no member knows of is either a new
// partition of a member's table, or belongs to a table that nobody has open.

// Leaves remembers which table each leaf belonged to in the positions that have been seen, for when the leaf is gone from the catalog.
// Its zero value is ready for use.
type Leaves struct {
	mu     sync.Mutex
	owners map[uint32]uint32
}

// Note remembers the leaves of a position.
func (all *Leaves) Note(at position.Position) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.owners == nil {
		all.owners = map[uint32]uint32{}
	}
	for _, table := range at.Tables {
		for oid := range table.Leaves {
			all.owners[oid] = table.OID
		}
	}
}

func (all *Leaves) owner(leaf uint32) (table uint32, known bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	table, known = all.owners[leaf]
	return table, known
}

// A parent is a partitioned table of a tap's subscription.
type parent struct {
	tap   *tap
	table int
	oid   uint32
}

// A lineage says which tables a leaf is a partition of, or may have been.
type lineage struct {
	tables []uint32
	// unknown is set if nothing tells. The leaf may then have belonged to any table whose links it has.
	unknown bool
}

// lineageSQL gives a relation's ancestors, whether it is published by name, and the partitioned tables that have the given columns.
const lineageSQL = `WITH RECURSIVE above (oid) AS (
  SELECT inhparent FROM pg_inherits WHERE inhrelid = $1 UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid)
SELECT ARRAY(TABLE above),
  EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
    WHERE prrelid = $1 AND starts_with(pubname, '` + publication.Prefix + `')),
  ARRAY(SELECT partrelid FROM pg_partitioned_table, LATERAL (
      SELECT array_agg(attname::text) AS every, array_agg(attname::text) FILTER (WHERE attgenerated = '') AS sent
      FROM pg_attribute WHERE attrelid = partrelid AND attnum > 0 AND NOT attisdropped) AS columns
    WHERE NOT EXISTS (TABLE above) AND sent <@ $2::text[] AND $2::text[] <@ every)`

func (d *decoder) findLineage(ctx context.Context, shape *pglogrepl.RelationMessage) (*lineage, error) {
	r := d.stream.reading
	// This very transaction may have created the leaf.
	if err := r.Pool.AwaitSnapshot(ctx, func(s connection.Snapshot) bool { return s.Sees(d.whole.XID) }); err != nil {
		return nil, err
	}
	var ancestors, alike []uint32
	var named bool
	err := r.Pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		columns := lists.Map(shape.Columns, func(c *pglogrepl.RelationMessageColumn) string { return c.Name })
		return conn.QueryRow(ctx, lineageSQL, shape.RelationID, lists.OrEmpty(columns)).Scan(&ancestors, &named, &alike)
	})
	if err != nil || len(ancestors) > 0 || named {
		return &lineage{tables: ancestors}, err
	}
	// The leaf has since been dropped, detached or taken out of its publication.
	if owner, known := r.Leaves.owner(shape.RelationID); known {
		return &lineage{tables: []uint32{owner}}, nil
	}
	return &lineage{tables: alike, unknown: len(alike) == 0}, nil
}

// bindToParents binds a leaf to the partitioned tables that it belongs to. A member's log finds the gap if it does so no longer.
func (d *decoder) bindToParents(ctx context.Context, l *leaf) (err error) {
	for _, p := range d.parents {
		bound := slices.ContainsFunc(l.bindings, func(b *binding) bool { return b.tap == p.tap && b.table == p.table })
		if bound || p.tap.gone.Load() {
			continue
		}
		if l.lineage == nil {
			if l.lineage, err = d.findLineage(ctx, l.shape); err != nil {
				return err
			}
		}
		links := p.tap.member.subscription.Tables[p.table].Carry
		if slices.Contains(l.lineage.tables, p.oid) || l.lineage.unknown && hasColumns(l.shape, links) {
			l.bind(&binding{tap: p.tap, table: p.table, unknown: true})
		}
	}
	l.parentsSeen = d.parentsAdded
	return nil
}

func hasColumns(shape *pglogrepl.RelationMessage, columns []model.Column) bool {
	return !slices.ContainsFunc(columns, func(wanted model.Column) bool {
		return !slices.ContainsFunc(shape.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == wanted.Name })
	})
}
