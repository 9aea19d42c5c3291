package store

// rememberedChanges is how many changes a mirror can list. Whoever is further behind looks at every entity again.
const rememberedChanges = 16_384

// A Cursor is a place in the changes that a mirror has seen. The zero Cursor is before them all.
type Cursor uint64

// A changeLog says which entities' records have changed, so that a change to one entity costs the others nothing.
type changeLog struct {
	// ids has the entity of each change after the cursor first.
	ids   []string
	first Cursor
	// waiting has a channel for each entity whose next change somebody waits for.
	waiting map[string]chan struct{}
}

func (l *changeLog) end() Cursor { return l.first + Cursor(len(l.ids)) }

func (l *changeLog) entityChanged(id string) {
	if len(l.ids) == rememberedChanges {
		const dropped = rememberedChanges / 2
		l.ids, l.first = append([]string(nil), l.ids[dropped:]...), l.first+dropped
	}
	l.ids = append(l.ids, id)
	if waiting := l.waiting[id]; waiting != nil {
		close(waiting)
		delete(l.waiting, id)
	}
}

func (l *changeLog) allChanged() {
	l.ids, l.first = nil, l.end()+1
	for _, waiting := range l.waiting {
		close(waiting)
	}
	l.waiting = nil
}

// ChangedFor is like Changed, for the records of one entity and for the pipelines.
func (m *Mirror) ChangedFor(entityID string) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.records.entities[entityID] == nil {
		return m.changed // A channel of its own might never be closed and dropped.
	}
	if m.log.waiting == nil {
		m.log.waiting = map[string]chan struct{}{}
	}
	if m.log.waiting[entityID] == nil {
		m.log.waiting[entityID] = make(chan struct{})
	}
	return m.log.waiting[entityID]
}

// ChangesSince gives the ids of the entities whose records have changed since a cursor, deleted ones included, and moves the cursor
// on. If any entity or pipeline may have changed, all is true and there are no ids. Read the views after the call.
func (m *Mirror) ChangesSince(cursor *Cursor) (ids []string, all bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	from := *cursor
	*cursor = m.log.end()
	if from < m.log.first {
		return nil, true
	}
	seen := map[string]bool{}
	for _, id := range m.log.ids[from-m.log.first:] {
		if !seen[id] {
			seen[id] = true
			ids = append(ids, id)
		}
	}
	return ids, false
}
