package deriver

import (
	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A permission says what may happen to a document whose root is not found. A greater one allows more.
type permission uint8

const (
	// neverDelete is for changes that cannot have removed the root. If it is gone, the change that removed it comes in
	// another window.
	neverDelete permission = iota
	// deleteLater is for changes that may have removed the root. The cause may also be a later mass delete, which the
	// delete guard has to see first.
	deleteLater
	// deleteNow is for a root whose own row the window deleted, and wherever deletes are not guarded.
	deleteNow
)

func (p permission) grant(root messages.Root) messages.Root {
	root.MayDelete, root.Defer = p == deleteNow, p == deleteLater
	return root
}

func always(p permission) func(model.Key) permission {
	return func(model.Key) permission { return p }
}

// permits returns a function that gives the permission of each root that a window may have removed.
func (d *deriver) permits(w *messages.Window, passed verdict) func(model.Key) permission {
	if !d.guarded() {
		return always(deleteNow)
	}
	deleted := map[model.Key]bool{}
	for _, links := range w.Links {
		for _, key := range links.Deleted {
			deleted[model.Key(key)] = true
		}
	}
	return func(key model.Key) permission {
		switch {
		case passed.all == nil && !passed.gone.has(d.reader.Layout.ID(key)):
			return neverDelete
		case deleted[key]:
			return deleteNow
		}
		return deleteLater
	}
}
