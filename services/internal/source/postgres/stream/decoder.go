package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

// A Decoder turns pgoutput's messages into one subscription's commits.
type Decoder struct {
	pool         *connection.Pool
	catalog      *catalog.Catalog
	types        *datatype.Cache
	subscription source.Subscription
	text         transcoder
	// owners holds, for each known leaf, the indexes of the subscription's tables that it belongs to.
	owners     map[uint32][]int
	columnMaps map[uint32][]*columnMap
	// pendingShapes holds the relation messages that arrived during the Overlap. The server does not send them again.
	pendingShapes map[uint32]*pglogrepl.RelationMessage
	// open is the transaction under way, or nil.
	open   *Commit
	row    row
	change source.Change
}

// NewDecoder makes a decoder for the changes after a position, in a database of the given encoding.
func NewDecoder(
	pool *connection.Pool, tables *catalog.Catalog, types *datatype.Cache, subscription source.Subscription, at position.Position,
	encoding string,
) *Decoder {
	dec := &Decoder{
		pool: pool, catalog: tables, types: types, subscription: subscription,
		text:          transcoder{pool: pool, encoding: encoding, characters: map[string]string{}},
		owners:        map[uint32][]int{},
		columnMaps:    map[uint32][]*columnMap{},
		pendingShapes: map[uint32]*pglogrepl.RelationMessage{},
	}
	for _, f := range at.Tables {
		index := slices.Index(catalog.TableNames(subscription), f.Name)
		for oid := range f.Leaves {
			owners := dec.owners[oid]
			if index >= 0 {
				owners = append(owners, index)
			}
			dec.owners[oid] = owners
		}
	}
	return dec
}

// decode takes one message, and gives the commit that it ends, if any.
func (d *Decoder) decode(ctx context.Context, data []byte) (*Commit, error) {
	if len(data) == 0 || (d.open == nil) != (data[0] == byte(pglogrepl.MessageTypeBegin)) {
		return nil, errMalformed
	}
	if op, isRow := rowOps[pglogrepl.MessageType(data[0])]; isRow {
		if err := d.row.parse(op, data[1:]); err != nil {
			return nil, err
		}
		return nil, d.addRow(ctx)
	}
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.open = &Commit{XID: m.Xid, At: m.CommitTime}
	case *pglogrepl.RelationMessage:
		err = d.learn(ctx, m)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			if err := d.learnPending(ctx, oid); err != nil {
				return nil, err
			}
			if columnMaps := d.columnMaps[oid]; len(columnMaps) > 0 {
				return nil, model.RebuildRequired.Issue("%s was truncated", columnMaps[0].leaf).Fatal()
			}
		}
	case *pglogrepl.CommitMessage:
		done := d.open
		done.End = m.TransactionEndLSN
		d.open = nil
		return done, nil
	}
	return nil, err
}

// learnPending calls learn for a leaf whose latest relation message arrived during the Overlap.
func (d *Decoder) learnPending(ctx context.Context, oid uint32) error {
	if m := d.pendingShapes[oid]; m != nil {
		return d.learn(ctx, m)
	}
	return nil
}

func (d *Decoder) addRow(ctx context.Context) error {
	if err := d.learnPending(ctx, d.row.relation); err != nil {
		return err
	}
	columnMaps, known := d.columnMaps[d.row.relation]
	if !known {
		return errMalformed
	}
	for _, v := range columnMaps {
		if d.open.Changes == source.TransactionChanges {
			return model.RebuildRequired.Issue("one transaction changed more than %d rows", source.TransactionChanges).Fatal()
		}
		err := v.decode(ctx, &d.text, &d.change, &d.row)
		if missing, ok := errors.AsType[*missingOldValue](err); ok {
			err = d.doubt(missing)
		} else if err == nil {
			d.open.add(&d.change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// doubt leaves a change to a sweep. It returns a gap for an entity that does not sweep.
func (d *Decoder) doubt(missing *missingOldValue) error {
	if d.subscription.StopsAtGap && !d.subscription.WriteOnly {
		return model.RebuildRequired.Issue("%v", missing).
			WithHint("Mend the identity if `rootstream plan` still asks for that. Then run `rootstream start --snapshot`.").Fatal()
	}
	d.open.Doubt = missing
	d.open.Changes++
	return nil
}

// learn records, from a relation message, the columns that a leaf's next rows will have.
func (d *Decoder) learn(ctx context.Context, m *pglogrepl.RelationMessage) error {
	delete(d.pendingShapes, m.RelationID)
	names := []*string{&m.Namespace, &m.RelationName}
	for _, column := range m.Columns {
		names = append(names, &column.Name)
	}
	for _, name := range names {
		if err := d.text.name(ctx, name); err != nil {
			return err
		}
	}
	if _, known := d.owners[m.RelationID]; !known {
		if err := d.findOwners(ctx, m); err != nil {
			return err
		}
	}
	var columnMaps []*columnMap
	for _, index := range d.owners[m.RelationID] {
		v := newColumnMap(index, &d.subscription.Tables[index], m)
		for i, at := range v.carry {
			if at < 0 {
				continue
			}
			id := datatype.ID{OID: m.Columns[at].DataType, Modifier: m.Columns[at].TypeModifier}
			var err error
			if v.types[i], err = d.typeOf(ctx, id); err != nil {
				return err
			}
		}
		columnMaps = append(columnMaps, v)
	}
	d.columnMaps[m.RelationID] = columnMaps
	return nil
}

// findOwners finds the tables that a new partition belongs to.
func (d *Decoder) findOwners(ctx context.Context, m *pglogrepl.RelationMessage) error {
	// This very transaction may have created it.
	if err := d.pool.AwaitSnapshot(ctx, func(s connection.Snapshot) bool { return s.Sees(d.open.XID) }); err != nil {
		return err
	}
	_, relations, err := d.catalog.Inspect(ctx, catalog.TableNames(d.subscription))
	if err != nil {
		return err
	}
	for i, r := range relations {
		if r != nil && slices.ContainsFunc(r.Leaves, func(l catalog.Leaf) bool { return l.OID == m.RelationID }) {
			d.owners[m.RelationID] = append(d.owners[m.RelationID], i)
		}
	}
	if d.owners[m.RelationID] == nil {
		return model.RebuildRequired.Issue("%s.%s was published with the entity's tables, and is not one of their partitions now", m.Namespace,
			m.RelationName).Fatal()
	}
	d.open.NewPartitions = append(d.open.NewPartitions, m.RelationID)
	return nil
}

func (d *Decoder) typeOf(ctx context.Context, id datatype.ID) (*datatype.Codec, error) {
	types := d.types
	if t := types.Get(id); t != nil {
		return t, nil
	}
	err := d.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := types.Load(ctx, conn, []datatype.ID{id})
		return err
	})
	return types.Get(id), err
}
