package assemble

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// To give the first keys of a union, a window or a recursive query, a database may compute all of them. A pass that asked for one
// page at a time would then take time in the square of the number of roots. So the keys of such a root are read further and
// further ahead, until the keys themselves take most of a read's time, or too much memory.
const (
	readAheadGrowth = 8
	maxAheadBytes   = 32 << 20
	// bytesPerKey is about what it takes to hold a key, apart from its text.
	bytesPerKey = 24
	// quickRead is a duration that any read may take.
	quickRead = time.Second
)

// A KeyCursor reads all the root keys, page by page and in the database's order. A key may be returned some time after its root
// was deleted, and a root that is inserted meanwhile may be left out.
type KeyCursor struct {
	assembler *Assembler
	// ahead holds the keys that have been read and not yet returned. after is the last key that was read.
	ahead []model.Key
	after model.Key
	ended bool
	// limit is the number of keys to read next, and firstTook is how long the first read took.
	limit     int
	firstTook time.Duration
}

// KeysAfter starts a pass over the root keys that are greater than a key. The empty key is before all others.
func (a *Assembler) KeysAfter(after model.Key) *KeyCursor {
	return &KeyCursor{assembler: a, after: after}
}

// Next returns the next keys. It returns fewer than size only at the end.
func (c *KeyCursor) Next(ctx context.Context, size int) ([]model.Key, error) {
	if len(c.ahead) < size && !c.ended {
		if err := c.read(ctx, max(c.limit, size-len(c.ahead))); err != nil {
			return nil, err
		}
	}
	size = min(size, len(c.ahead))
	page := c.ahead[:size:size]
	c.ahead = c.ahead[size:]
	return page, nil
}

func (c *KeyCursor) read(ctx context.Context, limit int) error {
	began := time.Now()
	keys, err := c.assembler.Keys(ctx, c.after, limit)
	if err != nil {
		return err
	}
	c.ahead, c.ended = append(c.ahead, keys...), len(keys) < limit
	if c.ended {
		return nil
	}
	c.after = keys[len(keys)-1]
	if root := c.assembler.Layout.Root.Level; root.Grouped || root.Keyed != nil {
		c.grow(keys, time.Since(began))
	}
	return nil
}

// grow sets the size of the next read, after a full one.
func (c *KeyCursor) grow(keys []model.Key, took time.Duration) {
	if c.limit == 0 {
		c.firstTook = took
	}
	c.limit = len(keys)
	// The next read may take readAheadGrowth times what these keys added to the first, and must stay well within the timeout.
	added := took - c.firstTook
	if added > max(c.firstTook, quickRead) || took+added*readAheadGrowth > c.assembler.Options.QueryTimeout()/2 && added > 0 {
		return
	}
	size := 0
	for _, key := range keys {
		size += len(key) + bytesPerKey
	}
	c.limit = min(c.limit*readAheadGrowth, maxAheadBytes/(size/len(keys)))
}
