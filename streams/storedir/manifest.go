package storedir

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Manifest records the minimum that each stream's files must contain. It is kept in the file "tally" of the data
// directory.
//
// It learns of a write only after NATS has synced that write, so it needs no sync of its own. A lost or damaged line
// makes the next check weaker, but never wrong.
type Manifest struct {
	dataDir string
	// keyed reports whether a stream always keeps the last message of each subject, as a bucket does.
	keyed func(stream string) bool

	mu      sync.Mutex
	streams map[string]*expected
	// stored has the last sequence written to each stream since the last refresh began.
	stored map[string]uint64
	// taken marks the streams from which a message was removed since the last refresh began.
	taken map[string]bool
	// deleted marks the streams whose deletion was announced since then.
	deleted map[string]bool
	file    *os.File
	// saved is what the file holds, or nil once a line has been added.
	saved []byte
}

// The kinds of fact that the file records. Each line holds a kind, a stream, a number, a subject or "-", and a checksum.
const (
	factLast  = "last"  // the stream has reached this sequence
	factKey   = "key"   // the subject has a message of at least this sequence
	factBlock = "block" // this block has messages
	factFound = "found" // this block was there at the last refresh
	factTaken = "taken" // a message has left the stream, so its blocks may have gone too
	factGone  = "gone"  // the stream is being deleted
)

// expected is what one stream's files must contain.
type expected struct {
	last   uint64
	keys   map[string]uint64
	blocks []int
	// found are the blocks that existed at the last refresh, in order. They may have been consumed since.
	found []int
	// seen is the stream's state at the last refresh.
	seen State
}

func (e *expected) missingFrom(c *contents) string {
	if c.last < e.last {
		return fmt.Sprintf("its files end at message %d, and it had reached %d", c.last, e.last)
	}
	for _, block := range e.blocks {
		if !slices.Contains(c.blocks, block) {
			return fmt.Sprintf("%d.blk is missing", block)
		}
	}
	found := c.lastBySubject()
	for subject, sequence := range e.keys {
		if found[subject] < sequence {
			return fmt.Sprintf("message %d is missing", sequence)
		}
	}
	return ""
}

// missingAfter looks for a missing block beyond the furthest block that a consumer has reached. Unlike missingFrom, it works for a
// queue that is being consumed. A block that was already gone at the last refresh does not count, since later messages may have
// replaced all the messages in that block.
func (e *expected) missingAfter(furthest int, c *contents) string {
	if furthest == 0 || furthest == anyBlock || len(e.found) == 0 {
		return ""
	}
	for block := furthest + 1; block < slices.Max(c.blocks); block++ {
		if !slices.Contains(c.blocks, block) && (slices.Contains(e.found, block) || block > slices.Max(e.found)) {
			return fmt.Sprintf("%d.blk is missing", block)
		}
	}
	return ""
}

func (c *contents) lastBySubject() map[string]uint64 {
	last := map[string]uint64{}
	for sequence, subject := range c.live {
		last[subject] = max(last[subject], sequence)
	}
	return last
}

// OpenManifest reads a data directory's manifest, which is empty if it has none.
// In the streams for which keyed is true, no subject ever loses its last message.
func OpenManifest(dataDir string, keyed func(stream string) bool) (*Manifest, error) {
	m := &Manifest{
		dataDir: dataDir,
		keyed:   keyed,
		streams: map[string]*expected{},
		stored:  map[string]uint64{},
		taken:   map[string]bool{},
		deleted: map[string]bool{},
	}
	data, err := readIfThere(m.path())
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) != 5 {
			continue
		}
		number, err := strconv.ParseUint(fields[2], 10, 64)
		if err == nil && string(appendLine(nil, fields[0], fields[1], number, fields[3])) == line {
			m.apply(fields[0], fields[1], number, fields[3])
		}
	}
	return m, nil
}

func (m *Manifest) path() string { return filepath.Join(m.dataDir, "tally") }

func appendLine(data []byte, fact, stream string, number uint64, subject string) []byte {
	text := fmt.Appendf(nil, "%s %s %d %s", fact, stream, number, subject)
	return fmt.Appendf(data, "%s %08x\n", text, crc32.ChecksumIEEE(text))
}

func (m *Manifest) of(stream string) *expected {
	if m.streams[stream] == nil {
		m.streams[stream] = &expected{keys: map[string]uint64{}}
	}
	return m.streams[stream]
}

func (m *Manifest) apply(fact, stream string, number uint64, subject string) {
	switch e := m.of(stream); fact {
	case factLast:
		e.last = max(e.last, number)
	case factKey:
		e.last, e.keys[subject] = max(e.last, number), max(e.keys[subject], number)
	case factBlock:
		e.blocks = append(e.blocks, int(number))
	case factFound:
		e.found = append(e.found, int(number))
	case factTaken:
		e.blocks = nil
	case factGone:
		delete(m.streams, stream)
	}
}

func (m *Manifest) add(fact, stream string, number uint64, subject string) {
	m.apply(fact, stream, number, subject)
	if m.file != nil {
		m.saved = nil
		_, _ = m.file.Write(appendLine(nil, fact, stream, number, subject)) // the next refresh runs into the same error, and reports it
	}
}

// Stored notes a message that NATS has acknowledged.
func (m *Manifest) Stored(stream, subject string, sequence uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored[stream] = max(m.stored[stream], sequence)
	if m.keyed(stream) {
		m.add(factKey, stream, sequence, subject)
	} else {
		m.add(factLast, stream, sequence, "-")
	}
}

// Removing notes that a message is about to leave a stream.
func (m *Manifest) Removing(stream string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken[stream] = true
	if len(m.of(stream).blocks) > 0 {
		m.add(factTaken, stream, 0, "-")
	}
}

// Deleting notes that a stream is about to be deleted, so that nothing is expected of it any more.
func (m *Manifest) Deleting(stream string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleted[stream] = true
	delete(m.stored, stream)
	m.add(factGone, stream, 0, "-")
}

// Restart resets the manifest to what the streams hold after their check and repair.
func (m *Manifest) Restart(streams []*Stream) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.streams)
	clear(m.stored)
	for _, s := range streams {
		if s.contents.last > 0 {
			m.of(s.Name).last = s.contents.last
		}
		if m.keyed(s.Name) {
			m.of(s.Name).keys = s.contents.lastBySubject()
		}
	}
	return m.save()
}

// A State is a stream as the running server has it.
type State struct {
	First, Last uint64
	// Lasting is set if the stream holds messages that do not expire. They go only when they are consumed or replaced.
	Lasting bool
}

// Refresh updates the manifest from the running server's states, which include the writes of other processes.
func (m *Manifest) Refresh(readStates func() (map[string]State, error)) error {
	m.mu.Lock()
	takenBefore, deletedBefore := m.taken, m.deleted
	m.stored, m.taken, m.deleted = map[string]uint64{}, map[string]bool{}, map[string]bool{}
	m.mu.Unlock()
	states, err := readStates()
	if err != nil {
		return err
	}
	blocks := map[string][]int{}
	for name, state := range states {
		if state.Lasting && !m.keyed(name) {
			if blocks[name], err = listBlocks(filepath.Join(streamsDir(m.dataDir), name)); err != nil {
				return err
			}
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	known := len(m.streams)
	maps.DeleteFunc(m.streams, func(name string, _ *expected) bool {
		_, exists := states[name]
		return !exists && m.stored[name] == 0 && !m.keyed(name)
	})
	changed := m.saved == nil || len(m.streams) != known
	for name, state := range states {
		if deletedBefore[name] || m.deleted[name] {
			continue // Its state may have been read just before the deletion.
		}
		changed = changed || m.streams[name] == nil
		e := m.of(name)
		was := *e
		// Blocks are required only of a stream that nobody is consuming. The last block is checked by its sequence instead.
		idle := e.seen.First == state.First && !takenBefore[name] && !m.taken[name]
		e.blocks = nil
		if idle && len(blocks[name]) > 1 {
			e.blocks = blocks[name][:len(blocks[name])-1]
		}
		e.found = blocks[name]
		e.seen, e.last = state, max(state.Last, m.stored[name])
		changed = changed || e.last != was.last || !slices.Equal(e.blocks, was.blocks) || !slices.Equal(e.found, was.found)
	}
	if !changed {
		return nil
	}
	return m.save()
}

func (m *Manifest) save() error {
	data := []byte{}
	for _, name := range slices.Sorted(maps.Keys(m.streams)) {
		e := m.streams[name]
		data = appendLine(data, factLast, name, e.last, "-")
		for _, subject := range slices.Sorted(maps.Keys(e.keys)) {
			data = appendLine(data, factKey, name, e.keys[subject], subject)
		}
		for _, block := range e.blocks {
			data = appendLine(data, factBlock, name, uint64(block), "-")
		}
		for _, block := range e.found {
			data = appendLine(data, factFound, name, uint64(block), "-")
		}
	}
	if m.saved != nil && bytes.Equal(data, m.saved) {
		return nil
	}
	if err := os.WriteFile(m.path()+".new", data, 0o600); err != nil {
		return err
	}
	err := errors.Join(m.closeFile(), os.Rename(m.path()+".new", m.path()))
	if err == nil {
		m.file, err = os.OpenFile(m.path(), os.O_WRONLY|os.O_APPEND, 0)
	}
	if err == nil {
		m.saved = data
	}
	return err
}

func (m *Manifest) closeFile() error {
	file := m.file
	m.file, m.saved = nil, nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// Close closes the manifest's file.
func (m *Manifest) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closeFile()
}
