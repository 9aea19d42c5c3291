package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// These size limits apply only on an account that requires one. A full bucket or object store refuses writes, and drops
// nothing.
const (
	bucketBytes  = 64 << 20
	objectsBytes = 512 << 20
)

// A Bucket is a key-value bucket whose reads are never stale. It has direct
// reads off, so the leader answers Get. Read many keys with Follow, not Watch.
type Bucket struct {
	jetstream.KeyValue
	client *Client
	stream jetstream.Stream
}

// Bucket creates or updates a bucket. A ttl of 0 keeps keys for ever.
func (c *Client) Bucket(ctx context.Context, name, description string, ttl time.Duration) (*Bucket, error) {
	return c.SizedBucket(ctx, name, description, ttl, bucketBytes)
}

// SizedBucket is Bucket with a choice of the size limit that it gets if the account requires one.
func (c *Client) SizedBucket(ctx context.Context, name, description string, ttl time.Duration, requiredBytes int64) (*Bucket, error) {
	stream, err := c.stream(ctx, jetstream.StreamConfig{
		Name:              "KV_" + name,
		Description:       description,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            ttl,
		Duplicates:        min(cmp.Or(ttl, time.Minute), time.Minute),
		Discard:           jetstream.DiscardNew,
		AllowRollup:       true,
		DenyDelete:        true,
	}, requiredBytes)
	if err != nil {
		return nil, err
	}
	bucket := &Bucket{client: c, stream: stream}
	return bucket, c.SetUp(ctx, func(ctx context.Context) (err error) {
		bucket.KeyValue, err = c.js.KeyValue(ctx, name)
		return err
	})
}

// Put writes a key unconditionally.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return b.write(key, func() (uint64, error) { return b.KeyValue.Put(ctx, key, value) })
}

// Create writes a key that has no value.
func (b *Bucket) Create(ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt) (uint64, error) {
	return b.write(key, func() (uint64, error) { return b.KeyValue.Create(ctx, key, value, options...) })
}

// Update writes a key that still has that revision.
func (b *Bucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return b.write(key, func() (uint64, error) { return b.KeyValue.Update(ctx, key, value, revision) })
}

// Delete replaces a key's value with a delete marker.
func (b *Bucket) Delete(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	_, err := b.write(key, func() (uint64, error) {
		if err := b.KeyValue.Delete(ctx, key, options...); err != nil {
			return 0, err
		}
		if b.client.embedded == nil || !b.client.embedded.TracksKeys("KV_"+b.Bucket()) {
			return 0, nil
		}
		// The embedded server must learn the marker's revision. Otherwise, losing the marker would bring the record back
		// unnoticed.
		if marker, err := b.stream.GetLastMsgForSubject(ctx, b.subject(key)); err == nil {
			return marker.Sequence, nil
		}
		return 0, nil
	})
	return err
}

func (b *Bucket) subject(key string) string { return "$KV." + b.Bucket() + "." + key }

func (b *Bucket) write(key string, write func() (uint64, error)) (uint64, error) {
	began := time.Now()
	revision, err := write()
	b.client.recordWrite("KV_"+b.Bucket(), b.subject(key), began, revision, err)
	return revision, err
}

// objects creates or updates an object store with direct reads off, since a
// replica that is behind would say that a new object does not exist.
func (c *Client) objects(ctx context.Context, name, description string) (store jetstream.ObjectStore, err error) {
	_, err = c.stream(ctx, jetstream.StreamConfig{
		Name:        "OBJ_" + name,
		Description: description,
		Subjects:    []string{"$O." + name + ".C.>", "$O." + name + ".M.>"},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
	}, objectsBytes)
	if err != nil {
		return nil, err
	}
	err = c.SetUp(ctx, func(ctx context.Context) (err error) {
		store, err = c.js.ObjectStore(ctx, name)
		return err
	})
	return store, err
}

// Follow watches the keys that match a pattern. The channel gives the present entries (delete markers included), then
// nil once every write from before the call has been given, and then each change.
//
// NATS may put the watch on a node that is still catching up, so Follow first asks the leader for the latest revision.
// The channel is closed if the watch does not reach that revision soon, and when ctx or the watch ends.
func (b *Bucket) Follow(ctx context.Context, keys string) (<-chan jetstream.KeyValueEntry, error) {
	asking, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var latest uint64
	if last, err := b.stream.GetLastMsgForSubject(asking, b.subject(keys)); err == nil {
		latest = last.Sequence
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, err
	}
	watcher, err := b.Watch(ctx, keys)
	if err != nil {
		return nil, err
	}
	entries := make(chan jetstream.KeyValueEntry, cap(watcher.Updates()))
	go func() {
		relay(ctx, watcher.Updates(), entries, latest)
		close(entries)
		_ = watcher.Stop()
		for range watcher.Updates() { //nolint:revive // drain the watcher, or its goroutine would never end
		}
	}()
	return entries, nil
}

// relay forwards a watch's entries. It delays the nil that ends the initial entries until it has forwarded the latest
// revision.
func relay(ctx context.Context, from <-chan jetstream.KeyValueEntry, to chan<- jetstream.KeyValueEntry, latest uint64) {
	send := func(entry jetstream.KeyValueEntry) {
		select {
		case to <- entry:
		case <-ctx.Done():
		}
	}
	var revision uint64
	var catchUpDeadline <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-catchUpDeadline:
			return
		case entry, open := <-from:
			switch {
			case !open || ctx.Err() != nil:
				return
			case entry == nil:
				catchUpDeadline = time.After(RequestTimeout)
			case entry.Revision() > revision: // a watch that moves to another node may go back
				revision = entry.Revision()
				send(entry)
			}
		}
		if catchUpDeadline != nil && revision >= latest {
			catchUpDeadline = nil
			send(nil)
		}
	}
}

// Each visits the keys that match a pattern and have a value.
func (b *Bucket) Each(ctx context.Context, keys string, visit func(key string, value []byte)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	entries, err := b.Follow(ctx, keys)
	if err != nil {
		return err
	}
	for entry := range entries {
		if entry == nil {
			return nil
		}
		if entry.Operation() == jetstream.KeyValuePut {
			visit(entry.Key(), entry.Value())
		}
	}
	return errors.New("the listing was cut short")
}
