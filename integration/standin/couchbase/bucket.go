package couchbase

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"time"
)

const defaultName = "_default"

// A Bucket is a bucket's settings.
type Bucket struct {
	Name string
	// Replicas above zero make durable writes impossible, since there is one node.
	Replicas int
	// Ephemeral buckets can neither persist a write nor be scanned.
	Ephemeral bool
	// WarmingUp hides the bucket from new data connections, as after a restart.
	WarmingUp bool
}

type bucket struct {
	Bucket
	uuid        string
	manifest    uint64
	lastID      uint32
	scopes      map[string]*scope
	collections map[uint32]*collection
	// sequences holds the last sequence number of each vBucket.
	sequences []uint64
}

type scope struct {
	id          uint32
	collections map[string]*collection
}

// A keyspace names a collection. With its last parts empty it names all below the others.
type keyspace struct{ bucket, scope, collection string }

type collection struct {
	keyspace
	id     uint32
	maxTTL int
	// partitions holds the documents by vBucket and key.
	partitions []map[string]*document
	// indexes says of each index's name whether it is a primary one.
	indexes map[string]bool
}

// A document is never changed. A write makes another.
type document struct {
	value         []byte
	flags         uint32
	isJSON        bool
	cas, sequence uint64
	expires       time.Time
	// onDisk is when its key first reached the disk.
	onDisk time.Time
}

func (d *document) alive() bool {
	return d != nil && (d.expires.IsZero() || time.Now().Before(d.expires))
}

func (d *document) expiry() uint32 {
	if d.expires.IsZero() {
		return 0
	}
	return uint32(d.expires.Unix())
}

// SetBucket creates a bucket with its default collection, or changes its settings.
func (s *Server) SetBucket(settings Bucket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision++
	if b := s.buckets[settings.Name]; b != nil {
		b.Bucket = settings
		return
	}
	b := &bucket{
		Bucket: settings, uuid: fmt.Sprintf("%x", randomBytes(16)), sequences: make([]uint64, s.config.VBuckets),
		scopes: map[string]*scope{defaultName: {collections: map[string]*collection{}}}, collections: map[uint32]*collection{},
	}
	b.addCollection(defaultName, defaultName, 0)
	b.lastID = 7 // The ids below 8 are reserved.
	s.buckets[settings.Name] = b
}

// AddCollection creates a collection of an existing bucket, and its scope, if they are absent.
func (s *Server) AddCollection(bucket, scope, collection string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buckets[bucket]
	if b.scopes[scope] == nil {
		b.addScope(scope)
	}
	if b.find(scope, collection) == nil {
		b.addCollection(scope, collection, b.nextID())
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func (b *bucket) nextID() uint32 {
	b.manifest++
	b.lastID++
	return b.lastID
}

func (b *bucket) addScope(name string) {
	b.scopes[name] = &scope{id: b.nextID(), collections: map[string]*collection{}}
}

func (b *bucket) addCollection(scope, name string, id uint32) *collection {
	c := &collection{
		keyspace: keyspace{b.Name, scope, name}, id: id,
		partitions: make([]map[string]*document, len(b.sequences)), indexes: map[string]bool{},
	}
	b.scopes[scope].collections[name], b.collections[id] = c, c
	return c
}

func (b *bucket) dropCollection(c *collection) {
	b.manifest++
	delete(b.scopes[c.scope].collections, c.collection)
	delete(b.collections, c.id)
}

func (b *bucket) find(scope, collection string) *collection {
	if in := b.scopes[scope]; in != nil {
		return in.collections[collection]
	}
	return nil
}

func (b *bucket) vBucketOf(key string) uint16 {
	return uint16(int(crc32.ChecksumIEEE([]byte(key))>>16&0x7fff) % len(b.sequences))
}
