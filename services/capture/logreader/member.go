package logreader

import (
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A member is what a reader knows of one entity. The reader's lock guards it.
type member struct {
	id string
	// EntityPosition is the part that is saved, but see record.
	messages.EntityPosition
	// head is the position after the last window that has been read.
	head source.Position
	// queue has the changes that have been read, and are neither published nor stored. They follow the stored ones.
	queue []*batch
	// last is the serial of the newest changes. more is set if the log had further ones ready after those.
	last uint64
	more bool

	// subscription is nil until the entity's session has given one.
	subscription *source.Subscription
	// open is nil while the log is not open. failure says why, and failedSince is when it last gave a window before that.
	open        *openLog
	failure     error
	failedSince time.Time
	// strandedSince is since when the log has given no window while other logs work. It is zero otherwise.
	strandedSince time.Time
	// label, currentAt and stalled are from the log's latest windows.
	label     string
	currentAt time.Time
	stalled   *model.Issue

	// awaited has the conditions that callers wait for a window to meet.
	awaited []*awaited
	// changed is closed and replaced when there is something new for a cursor or for those callers.
	changed chan struct{}
	// wanted holds a wake-up for the log's pump.
	wanted chan struct{}
}

// An awaited is a condition on the log's windows. serial is that of the newest changes when the condition was first met.
type awaited struct {
	holds  func(source.Window) bool
	met    bool
	serial uint64
}

func newMember(id string, record messages.EntityPosition) *member {
	return &member{
		id: id, EntityPosition: record, head: source.Position(record.Position),
		last: max(record.Stored.Serial, record.Published.Serial), more: record.Stored.Serial > record.Published.Serial,
		changed: make(chan struct{}), wanted: make(chan struct{}, 1),
	}
}

// record gives what is saved of the member. Its position is before the changes that are only in memory.
func (m *member) record() messages.EntityPosition {
	record := m.EntityPosition
	record.Position = string(m.head)
	if len(m.queue) > 0 {
		record.Position = string(m.queue[0].from)
	}
	return record
}

// backlog is the size of the entity's messages in the change stream that it has yet to publish.
func (m *member) backlog() int64 { return max(m.Stored.Bytes-m.Published.Bytes, 0) }

func (m *member) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// add takes in a window of the log, with its changes. It reports whether those needed a batch of their own, under the given serial.
func (m *member) add(window source.Window, read *batch, serial uint64) (added bool) {
	// A window without changes matters only if it has a doubt, or ends a run of windows that the entity has been gathering.
	matters := read.Count > 0 || window.Doubt != nil || m.more
	if matters {
		read.describe(window)
		if n := len(m.queue); n == 0 || !m.queue[n-1].absorb(read) {
			read.Serial = serial
			read.from = m.head
			m.queue = append(m.queue, read)
			m.last = serial
			added = true
		}
		m.more = window.More
	}
	news := matters || !m.open.gaveWindow || (m.stalled == nil) != (window.Stalled == nil)
	m.open.gaveWindow = true
	m.failedSince = time.Time{}
	m.strandedSince = time.Time{}
	m.head = window.End
	m.label = window.Label
	m.stalled = window.Stalled
	if window.CurrentAt.After(m.currentAt) {
		m.currentAt = window.CurrentAt
	}
	for _, a := range m.awaited {
		if !a.met && a.holds(window) {
			a.met = true
			a.serial = m.last
			news = true
		}
	}
	if news {
		m.announce()
	}
	return added
}

// publish moves the cursor. It returns the size of the changes that have left memory.
func (m *member) publish(to messages.Place) (freed int) {
	at := &m.Published
	at.Serial = max(at.Serial, to.Serial)
	at.Sequence = max(at.Sequence, to.Sequence)
	at.Bytes = max(at.Bytes, to.Bytes)
	if at.Serial >= m.Stored.Serial {
		at.Sequence = m.Stored.Sequence
		at.Bytes = m.Stored.Bytes
	}
	return m.dropThrough(at.Serial)
}

// dropThrough removes the batches up to a serial from memory, and returns their size.
func (m *member) dropThrough(serial uint64) (freed int) {
	for len(m.queue) > 0 && m.queue[0].Serial <= serial {
		freed += len(m.queue[0].Rows)
		m.queue[0] = nil
		m.queue = m.queue[1:]
	}
	return freed
}

// loss returns the gap of a member whose changes were given up, and otherwise nil.
func (m *member) loss() error {
	if m.Lost == nil {
		return nil
	}
	return model.Code(m.Lost.Code).Issue("%s", m.Lost.Message).WithHint("%s", m.Lost.Hint).Fatal()
}

// fault returns the reason why no more changes are coming, or nil.
func (m *member) fault() error {
	if lost := m.loss(); lost != nil {
		return lost
	}
	return m.failure
}
