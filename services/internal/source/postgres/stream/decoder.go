package stream

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

// transactionBytes bounds what one transaction may take for all members together. Past it, members leave the stream and read the
// transaction again later. One always stays.
const transactionBytes = 64 << 20

// A tap is a member's place in one stream.
type tap struct {
	member *Member
	stream *stream
	// The commits before from are skipped, and those before overlapEnd are only checked.
	from, overlapEnd pglogrepl.LSN
	// gone is set when the member has left the stream.
	gone atomic.Bool
	// touched is set if the transaction under way has changed the member's tables. open has those changes, outside the overlap.
	touched bool
	open    *Commit
}

// A binding leads from a leaf's changes to one table of a tap's subscription.
type binding struct {
	tap   *tap
	table int
	// unknown is set for a partition that was not in the member's position. reported is set once a commit has named it.
	unknown, reported bool
	// columns was made for shape.
	shape   *pglogrepl.RelationMessage
	columns *columnMap
}

// A leaf is a relation whose changes are in the stream, or may be.
type leaf struct {
	// shape has the columns of its next rows. It is nil until the server has sent them.
	shape    *pglogrepl.RelationMessage
	bindings []*binding
	// latest is the last commit that changed it. While that is under way, End is only past the start of its commit record.
	latest position.CommitID
	// lineage is nil until it is needed. parentsSeen is the decoder's parentsAdded when the leaf was last bound to those.
	lineage     *lineage
	parentsSeen int
}

// A decoder turns pgoutput's messages into the commits of a stream's members.
type decoder struct {
	stream *stream
	text   transcoder
	leaves map[uint32]*leaf
	// parents are the members' partitioned tables, which may have leaves that no position knows of.
	parents      []parent
	parentsAdded int

	// whole is the transaction under way, without changes. It has changed the leaves and touched the taps, and takes size bytes.
	inTransaction bool
	whole         Commit
	changed       []*leaf
	touched       []*tap
	size          int

	row    row
	change source.Change
}

func newDecoder(s *stream, encoding string) *decoder {
	return &decoder{
		stream: s, leaves: map[uint32]*leaf{},
		text: transcoder{pool: s.reading.Pool, encoding: encoding, characters: map[string]string{}},
	}
}

func (d *decoder) leaf(oid uint32) *leaf {
	if d.leaves[oid] == nil {
		d.leaves[oid] = &leaf{}
	}
	return d.leaves[oid]
}

func (l *leaf) bind(b *binding) {
	l.bindings = append(slices.DeleteFunc(l.bindings, func(old *binding) bool { return old.tap.gone.Load() }), b)
}

// eachTable calls visit for the tables of a member's subscription, with their index there.
func (m *Member) eachTable(visit func(index int, table *position.Table)) {
	for i := range m.subscription.Tables {
		if table := m.opened.Table(m.subscription.Tables[i].Name); table != nil {
			visit(i, table)
		}
	}
}

// bind has the changes of a member's tables go to its tap.
func (d *decoder) bind(t *tap) {
	t.member.eachTable(func(index int, table *position.Table) {
		for oid := range table.Leaves {
			d.leaf(oid).bind(&binding{tap: t, table: index})
		}
		if table.IsPartitioned() {
			d.parents = slices.DeleteFunc(d.parents, func(p parent) bool { return p.tap.gone.Load() })
			d.parents = append(d.parents, parent{tap: t, table: index, oid: table.OID})
			d.parentsAdded++
		}
	})
}

// latestFor gives the last commit in the stream that changed a member's tables, or may have changed a new partition of theirs.
func (d *decoder) latestFor(m *Member) (latest position.CommitID) {
	consider := func(l *leaf) {
		if l != nil && l.latest.End > latest.End {
			latest = l.latest
		}
	}
	m.eachTable(func(_ int, table *position.Table) {
		for oid := range table.Leaves {
			consider(d.leaves[oid])
		}
		if !table.IsPartitioned() {
			return
		}
		for oid, l := range d.leaves {
			if owner, known := d.stream.reading.Leaves.owner(oid); l.latest.End > m.opened.LSN && (!known || owner == table.OID) {
				consider(l)
			}
		}
	})
	return latest
}

// decode takes one message. Its error ends the stream. A gap ends only the members that it concerns.
func (d *decoder) decode(ctx context.Context, data []byte) error {
	if len(data) == 0 || d.inTransaction == (data[0] == byte(pglogrepl.MessageTypeBegin)) {
		return errMalformed
	}
	if op, isRow := rowOps[pglogrepl.MessageType(data[0])]; isRow {
		if err := d.row.parse(op, data[1:]); err != nil {
			return err
		}
		return d.spread(ctx, d.row.relation, d.addRow)
	}
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.inTransaction = true
		d.whole = Commit{XID: m.Xid, start: m.FinalLSN, At: m.CommitTime}
	case *pglogrepl.RelationMessage:
		err = d.learn(ctx, m)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			if err := d.spread(ctx, oid, truncated); err != nil {
				return err
			}
		}
	case *pglogrepl.CommitMessage:
		d.commit(m.TransactionEndLSN)
	}
	return err
}

func truncated(_ context.Context, b *binding) error {
	return model.RebuildRequired.Issue("%s was truncated", b.columns.leaf).Fatal()
}

func (d *decoder) commit(end pglogrepl.LSN) {
	d.whole.End = end
	for _, l := range d.changed {
		l.latest = d.whole.ID()
	}
	d.stream.reading.deliver(d.stream, &d.whole, d.touched)
	for _, t := range d.touched {
		t.touched = false
		t.open = nil
	}
	clear(d.touched)
	d.changed = d.changed[:0]
	d.touched = d.touched[:0]
	d.size = 0
	d.inTransaction = false
}

// spread calls add for each binding of a leaf whose member is to be given the transaction under way.
func (d *decoder) spread(ctx context.Context, oid uint32, add func(context.Context, *binding) error) error {
	l := d.leaves[oid]
	if l == nil || l.shape == nil {
		return errMalformed
	}
	if l.latest.End <= d.whole.start {
		l.latest = position.CommitID{End: d.whole.start + 1}
		d.changed = append(d.changed, l)
	}
	if l.parentsSeen != d.parentsAdded {
		if err := d.bindToParents(ctx, l); err != nil {
			return err
		}
	}
	for _, b := range l.bindings {
		if !d.touch(b) {
			continue
		}
		err := d.mapColumns(ctx, b, l.shape)
		if err == nil {
			err = add(ctx, b)
		}
		if model.HasCode(err, model.RebuildRequired) {
			d.expel(b.tap, err)
		} else if err != nil {
			return err
		}
	}
	if d.size > transactionBytes {
		d.shed()
	}
	return nil
}

// touch notes that the transaction has changed a binding's leaf, and reports whether the member is to be given the change.
func (d *decoder) touch(b *binding) bool {
	t := b.tap
	inOverlap := d.whole.start < t.overlapEnd
	if t.gone.Load() || d.whole.start < t.from || inOverlap && b.unknown {
		return false
	}
	if !t.touched {
		t.touched = true
		d.touched = append(d.touched, t)
	}
	if inOverlap {
		return false
	}
	if t.open == nil {
		t.open = &Commit{XID: d.whole.XID, start: d.whole.start, At: d.whole.At}
	}
	return true
}

func (d *decoder) addRow(ctx context.Context, b *binding) error {
	c := b.tap.open
	if c.Changes == source.TransactionChanges {
		return model.RebuildRequired.Issue("one transaction changed more than %d rows", source.TransactionChanges).Fatal()
	}
	c.Changes++
	if b.unknown && !b.reported {
		b.reported = true
		c.NewPartitions = append(c.NewPartitions, d.row.relation)
	}
	err := b.columns.decode(ctx, &d.text, &d.change, &d.row)
	if missing, ok := errors.AsType[*missingOldValue](err); ok {
		return doubt(b.tap, missing)
	}
	if err == nil {
		d.size -= len(c.Packed)
		c.Packed = d.change.AppendTo(c.Packed)
		d.size += len(c.Packed)
	}
	return err
}

// doubt leaves a change to a sweep. It returns a gap for an entity that does not sweep.
func doubt(t *tap, missing *missingOldValue) error {
	if subscription := t.member.subscription; subscription.StopsAtGap && !subscription.WriteOnly {
		return model.RebuildRequired.Issue("%v", missing).
			WithHint("Mend the identity if `rootstream plan` still asks for that. Then run `rootstream start --snapshot`.").Fatal()
	}
	t.open.Doubt = missing
	return nil
}

// expel takes a member off the stream before the transaction under way. With a gap that ends the member. Without one it has to wait
// for another stream.
func (d *decoder) expel(t *tap, gap error) {
	d.size -= len(t.open.Packed)
	t.open = nil
	r, m := d.stream.reading, t.member
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reach(d.stream, d.whole.start, position.CommitID{})
	switch {
	case m.tap != t:
	case gap != nil:
		r.fail(m, gap)
	default:
		r.detach(m)
		r.waiting[m] = true
		wake(r.demanded)
	}
}

// shed expels the member that has the most of a transaction, unless it is the only one.
func (d *decoder) shed() {
	var largest *tap
	given := 0
	for _, t := range d.touched {
		if t.open == nil {
			continue
		}
		given++
		if largest == nil || len(t.open.Packed) > len(largest.open.Packed) {
			largest = t
		}
	}
	if given > 1 {
		d.expel(largest, nil)
	}
}

// learn records, from a relation message, the columns that a leaf's next rows will have.
func (d *decoder) learn(ctx context.Context, m *pglogrepl.RelationMessage) error {
	names := []*string{&m.Namespace, &m.RelationName}
	for _, column := range m.Columns {
		names = append(names, &column.Name)
	}
	for _, name := range names {
		if err := d.text.name(ctx, name); err != nil {
			return err
		}
	}
	// The server sends the message again when the leaf has been attached to a table.
	l := d.leaf(m.RelationID)
	l.shape = m
	l.lineage = nil
	l.parentsSeen = 0
	return nil
}

// mapColumns makes sure that a binding knows where its table's columns are in rows of a shape.
func (d *decoder) mapColumns(ctx context.Context, b *binding, shape *pglogrepl.RelationMessage) (err error) {
	if b.shape == shape {
		return nil
	}
	b.columns = newColumnMap(b.table, &b.tap.member.subscription.Tables[b.table], shape)
	for i, at := range b.columns.carry {
		if at < 0 {
			continue
		}
		id := datatype.ID{OID: shape.Columns[at].DataType, Modifier: shape.Columns[at].TypeModifier}
		if b.columns.types[i], err = d.typeOf(ctx, id); err != nil {
			return err
		}
	}
	b.shape = shape
	return nil
}

func (d *decoder) typeOf(ctx context.Context, id datatype.ID) (*datatype.Codec, error) {
	types := d.stream.reading.Types
	if t := types.Get(id); t != nil {
		return t, nil
	}
	err := d.stream.reading.Pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := types.Load(ctx, conn, []datatype.ID{id})
		return err
	})
	return types.Get(id), err
}
