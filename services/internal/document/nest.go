package document

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// MaxBytes limits the size of a document, even if the target would accept a larger one.
const MaxBytes = 64 << 20

// Rows holds one level's rows for a batch of roots, grouped by the key that each row was looked up by. Fill it with Add, and then
// fill each of its Children.
type Rows struct {
	Shape *Shape
	// Keys are the keys to look up in this level. For a child level, the list grows as rows are added to the parent.
	Keys     []model.Key
	Children []*Rows

	limits  model.Options
	indexOf map[model.Key]int32
	groups  []group
	items   []item
	// text holds each item's key and then its fields.
	text []byte
	// links holds, for each item and each child, the index of the child's group, or -1.
	links []int32
	// spellings holds the root level's keys as its rows spell them.
	spellings []model.Key
	scratch   [][]byte
	buffer    []byte
	// held counts the items of this level in the document that is being written.
	held int
}

// A group is the rows of one key. They form a linked list in Rows.items.
type group struct {
	first, last, size int32
	duplicates        int32 // the number of exact duplicates that were dropped
	bytes             int
	byKey             map[string]int32 // for a long group only
	problem           model.Code
	// full is set once the level's limit has been reached, and no later row can matter.
	full bool
}

// An item is one row. In Rows.text its key begins at start, and its fields run from fields to end. They are followed
// by as many bytes as unwritten says, which stand for the columns that become no field.
type item struct {
	start, fields, end int
	next, unwritten    int32
}

// shortGroup is the size up to which a group is searched linearly. A larger group gets a map.
const shortGroup = 16

// NewRows makes the empty tree of rows for a batch of root keys.
func (l *Layout) NewRows(keys []model.Key, limits model.Options) *Rows {
	rows, ok := l.recycled.Get().(*Rows)
	if !ok {
		rows = newRows(l.Root)
	}
	rows.empty(limits)
	rows.Keys = append(rows.Keys, keys...)
	rows.spellings = make([]model.Key, len(keys))
	rows.groups = append(rows.groups, make([]group, len(keys))...)
	return rows
}

// Recycle lets a later batch reuse the memory of rows from NewRows. Documents that were built from them stay valid.
func (l *Layout) Recycle(rows *Rows) {
	if rows.Size() <= 4*largeBody {
		l.recycled.Put(rows)
	}
}

// largeBody is the size above which a document's buffer is not kept for the next document, since such documents are rare.
const largeBody = 8 << 20

func newRows(shape *Shape) *Rows {
	rows := &Rows{Shape: shape}
	for _, child := range shape.Children {
		rows.Children = append(rows.Children, newRows(child))
	}
	return rows
}

func (r *Rows) empty(limits model.Options) {
	r.limits = limits
	r.Keys = r.Keys[:0]
	r.groups = r.groups[:0]
	r.items = r.items[:0]
	r.text = r.text[:0]
	r.links = r.links[:0]
	clear(r.indexOf)
	for _, child := range r.Children {
		child.empty(limits)
	}
}

// Size is the memory that the rows of this level and all below it take, roughly.
func (r *Rows) Size() int {
	size := len(r.text) + 32*len(r.items)
	for _, child := range r.Children {
		size += child.Size()
	}
	return size
}

// Add takes a row that matched Keys[index]. The rows of one key keep their order. An exact duplicate of an earlier row is dropped.
// Once a key has a data error, or more items than its level's limit, all its further rows are dropped too.
func (r *Rows) Add(index int, values [][]byte) {
	g := &r.groups[index]
	if g.problem != "" || g.full {
		return
	}
	if cap(r.text)-len(r.text) < 1<<10 {
		r.text = slices.Grow(r.text, len(r.text)+4<<10) // This doubles it. append would grow a large slice by less.
	}
	it := item{start: len(r.text), next: -1}
	single := r.spellings != nil || r.Shape.Level.Cardinality == model.One
	repeats := !single && r.Shape.keepsRepeats()
	if !single {
		for _, column := range r.Shape.itemKey {
			r.text = append(append(r.text, values[column]...), 0)
		}
	}
	it.fields = len(r.text)
	r.text = appendColumns(r.text, r.Shape.columns, values)
	it.end = len(r.text)
	if r.Shape.unwritten != nil {
		r.text = r.Shape.appendUnwritten(r.text, values)
		it.unwritten = int32(len(r.text) - it.end)
	}

	var twin item
	var found bool
	if !repeats {
		twin, found = r.find(g, r.text[it.start:it.fields])
	}
	limit := r.Shape.limit
	switch {
	case found && bytes.Equal(r.text[twin.fields:twin.end+int(twin.unwritten)], r.text[it.fields:]):
		g.duplicates++
	case found && single && r.spellings == nil:
		g.problem = model.OneLevelMultipleRows
	case found:
		g.problem = model.KeyNotUnique
	case limit > 0 && int(g.size) == limit:
		g.full = true
	case int(g.size) >= r.limits.ItemLimit() || g.bytes+it.end-it.fields > MaxBytes:
		g.problem = model.AggregateTooLarge
	default:
		r.keep(index, it, values)
		g.full = (single || repeats) && int(g.size) == limit
		return
	}
	r.text = r.text[:it.start]
}

func (r *Rows) find(g *group, key []byte) (item, bool) {
	if g.byKey != nil {
		i, ok := g.byKey[string(key)]
		return r.items[i], ok
	}
	for i, n := g.first, g.size; n > 0; i, n = r.items[i].next, n-1 {
		if it := r.items[i]; bytes.Equal(r.text[it.start:it.fields], key) {
			return it, true
		}
	}
	return item{}, false
}

func (r *Rows) keep(index int, it item, values [][]byte) {
	g := &r.groups[index]
	n := int32(len(r.items))
	r.items = append(r.items, it)
	if g.size == 0 {
		g.first = n
	} else {
		r.items[g.last].next = n
	}
	g.last = n
	g.size = g.size + 1
	g.bytes += it.end - it.fields
	if g.byKey != nil {
		g.byKey[string(r.text[it.start:it.fields])] = n
	} else if g.size > shortGroup && !r.Shape.keepsRepeats() {
		g.byKey = map[string]int32{}
		for i := g.first; i >= 0; i = r.items[i].next {
			g.byKey[string(r.text[r.items[i].start:r.items[i].fields])] = i
		}
	}
	if r.spellings != nil {
		r.spellings[index], _ = r.keyOf(values, r.Shape.match)
	}
	for _, child := range r.Children {
		link := int32(-1)
		if key, ok := r.keyOf(values, child.Shape.given); ok {
			link = child.ask(key)
		}
		r.links = append(r.links, link)
	}
}

func (r *Rows) keyOf(values [][]byte, columns []int) (model.Key, bool) {
	r.scratch = r.scratch[:0]
	for _, column := range columns {
		r.scratch = append(r.scratch, values[column])
	}
	return model.NewKey(r.scratch...)
}

func (r *Rows) ask(key model.Key) int32 {
	index, ok := r.indexOf[key]
	if !ok {
		if r.indexOf == nil {
			r.indexOf = map[model.Key]int32{}
		}
		index = int32(len(r.Keys))
		r.indexOf[key] = index
		r.Keys = append(r.Keys, key)
		r.groups = append(r.groups, group{})
	}
	return index
}

// A Built is the result of Build for one root.
type Built struct {
	// Key is the root's key as its row spells it. It is empty if there is no such root.
	Key model.Key
	// Body is nil if there is no root, or if it has a Problem.
	Body    []byte
	Problem *model.Issue
}

// Build writes the document of the root that was asked for as Keys[index]:
// its columns in statement order, its child levels in declared order, and then
// the static fields.
func (l *Layout) Build(root *Rows, index int) Built {
	g := &root.groups[index]
	if g.size == 0 && g.problem == "" {
		return Built{}
	}
	built := Built{Key: cmp.Or(root.spellings[index], root.Keys[index])}
	if g.problem != "" {
		built.Problem = root.problem(g.problem)
		return built
	}
	root.reset()
	w := bodyWriter{body: root.buffer[:0], limit: min(cmp.Or(root.limits.MaxDocumentBytes, MaxBytes), MaxBytes)}
	w.item(root, g.first)
	large := len(w.body) > largeBody
	if !large {
		root.buffer = w.body
	}
	if w.problem == nil && large {
		built.Body = w.body
	} else if w.problem == nil {
		built.Body = slices.Clone(w.body)
	}
	built.Problem = w.problem
	return built
}

// Absent reports whether an id has no root. That is so if Build found none, or found one whose key is spelled
// differently and so gives another id.
func (l *Layout) Absent(built Built, id string) bool {
	if p := built.Problem; p != nil && p.Code == model.KeyNotUnique && p.Level == l.Root.Level.Name {
		return false // several rows have the key, and any of them may render the id
	}
	return built.Key == "" || !l.Renders(built.Key, id)
}

func (r *Rows) reset() {
	r.held = 0
	for _, child := range r.Children {
		child.reset()
	}
}

func (r *Rows) problem(code model.Code) *model.Issue {
	var issue model.Issue
	switch name := r.Shape.Level.Name; code {
	case model.KeyNotUnique:
		issue = code.Issue("different rows of the level %s have the same key", name)
	case model.OneLevelMultipleRows:
		issue = code.Issue("the level %s is ONE, and has several rows for one parent", name)
	default:
		issue = code.Issue("the level %s has more than %d items or %d MiB in one document", name, r.limits.ItemLimit(), MaxBytes>>20)
	}
	issue.Level = r.Shape.Level.Name
	return &issue
}
