package overlap

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rootstream/rootstream/services/internal/store"
)

// An Index finds the entities that write to a place without looking at all the others. The zero Index is ready for use with one
// mirror, and is safe for concurrent use.
type Index struct {
	mu      sync.Mutex
	cursor  store.Cursor
	placeOf map[string]Place
	writers map[Place][]string
}

// at gives the entities that write to a place of that name on any server, in order of pipeline and name.
func (x *Index) at(mirror *store.Mirror, place Place) []store.View {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.update(mirror)
	var views []store.View
	for _, id := range x.writers[place] {
		if view, exists := mirror.View(id); exists && view.Pipeline.Target != nil {
			views = append(views, view)
		}
	}
	slices.SortFunc(views, func(a, b store.View) int { return cmp.Compare(a.Name(), b.Name()) })
	return views
}

func (x *Index) update(mirror *store.Mirror) {
	changed, all := mirror.ChangesSince(&x.cursor)
	if all || x.placeOf == nil {
		x.placeOf, x.writers = map[string]Place{}, map[Place][]string{}
		for _, view := range mirror.Views() {
			x.add(view)
		}
		return
	}
	for _, id := range changed {
		x.remove(id)
		if view, exists := mirror.View(id); exists {
			x.add(view)
		}
	}
}

func (x *Index) add(view store.View) {
	if view.Pipeline.Target == nil {
		return
	}
	place := KeyspaceOf(view.Pipeline, &view.Entity.Definition).Where()
	x.placeOf[view.ID()] = place
	x.writers[place] = append(x.writers[place], view.ID())
}

func (x *Index) remove(id string) {
	place := x.placeOf[id]
	delete(x.placeOf, id)
	x.writers[place] = slices.DeleteFunc(x.writers[place], func(other string) bool { return other == id })
	if len(x.writers[place]) == 0 {
		delete(x.writers, place)
	}
}
