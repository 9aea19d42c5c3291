package document

import (
	"bytes"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A bodyWriter writes one document from the rows of its levels.
type bodyWriter struct {
	body    []byte
	limit   int
	problem *model.Issue
}

func (w *bodyWriter) item(r *Rows, n int32) {
	start := len(w.body)
	text := r.text[r.items[n].fields:r.items[n].end]
	switch shape := r.Shape; {
	case shape.Value != nil:
		w.body = append(w.body, text...)
	case shape.nests:
		w.members(r, n, shape.Members, bytes.TrimPrefix(text, separator))
		w.close(start)
	default:
		w.body = append(w.body, text...)
		w.members(r, n, shape.afterColumns, nil)
		w.close(start)
	}
	if len(w.body) > w.limit && w.problem == nil {
		w.problem = new(model.AggregateTooLarge.Issue("the document is larger than %d bytes", w.limit))
	}
}

// close makes an object of the fields that have been written from start on, each after a comma.
func (w *bodyWriter) close(start int) {
	if len(w.body) == start {
		w.body = append(w.body, '{')
	}
	w.body[start] = '{' // in place of the first field's comma
	w.body = append(w.body, '}')
}

// members writes some fields of an item. Each column takes the next of the separated values, and the rest are returned.
func (w *bodyWriter) members(r *Rows, n int32, members []Member, values []byte) []byte {
	for i := range members {
		switch m := &members[i]; {
		case m.Child != nil:
			w.child(r.Children[m.child], r.links[int(n)*len(r.Children)+m.child], m.prefix)
		case m.Column != nil:
			var value []byte
			value, values, _ = bytes.Cut(values, separator)
			w.body = append(append(w.body, m.prefix...), value...)
		case m.Members != nil:
			w.body = append(w.body, m.prefix...)
			start := len(w.body)
			values = w.members(r, n, m.Members, values)
			if len(w.body) > start {
				w.close(start)
			} else {
				w.body = w.body[:start-len(m.prefix)] // The object holds only child levels that are omitted.
			}
		default:
			w.body = append(append(w.body, m.prefix...), m.static...)
		}
	}
	return values
}

func (w *bodyWriter) child(r *Rows, link int32, prefix []byte) {
	var g group
	if link >= 0 {
		g = r.groups[link]
	}
	r.held += int(g.size)
	if g.problem == "" && r.held > r.limits.ItemLimit() {
		g.problem = model.AggregateTooLarge
	}
	if g.problem != "" && w.problem == nil {
		w.problem = r.problem(g.problem)
	}
	level := r.Shape.Level
	if w.problem != nil || g.size == 0 && r.Shape.omitEmpty {
		return
	}
	w.body = append(w.body, prefix...)
	switch {
	case level.Cardinality == model.One && g.size == 0:
		w.body = append(w.body, Null...)
	case level.Cardinality == model.One:
		w.item(r, g.first)
	default:
		w.body = append(w.body, '[')
		for i, n := g.first, int32(0); n < g.size && w.problem == nil; i, n = r.items[i].next, n+1 {
			if n > 0 {
				w.body = append(w.body, ',')
			}
			w.item(r, i)
		}
		w.body = append(w.body, ']')
	}
}
