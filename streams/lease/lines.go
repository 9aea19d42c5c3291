package lease

import (
	"strings"
	"sync"
)

// leaseLines are the lines in which the callers of one process wait for leases.
type leaseLines struct {
	mu    sync.Mutex
	lines map[string]*leaseLine
}

// A leaseLine is the callers who wait for one lease, or for any of one pipeline's slots.
type leaseLine struct {
	// first is a lock that the caller at the head of the line holds. A channel serves its waiters in order.
	first chan struct{}
	// released tells that caller that this process has given up one of the leases.
	released chan struct{}
	length   int
}

// lineOf names the line for a lease.
func lineOf(key string) string {
	if strings.HasPrefix(key, slotLeases) {
		return key[:strings.LastIndex(key, ".")]
	}
	return key
}

func (l *leaseLines) join(keys []string) (line *leaseLine, leave func()) {
	var name string
	if len(keys) > 0 {
		name = lineOf(keys[0])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines == nil {
		l.lines = map[string]*leaseLine{}
	}
	line = l.lines[name]
	if line == nil {
		line = &leaseLine{first: make(chan struct{}, 1), released: make(chan struct{}, 1)}
		l.lines[name] = line
	}
	line.length++
	return line, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		line.length--
		if line.length == 0 {
			delete(l.lines, name)
		}
	}
}

// announce tells the head of a lease's line that the lease has been released.
func (l *leaseLines) announce(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := l.lines[lineOf(key)]; line != nil {
		select {
		case line.released <- struct{}{}:
		default:
		}
	}
}
