package couchbase

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	maxValueBytes = 20 << 20
	// A key in the default collection may be longer than in the others.
	maxDefaultKeyBytes = 250
	maxKeyBytes        = 246
	// An expiry past this many seconds is a Unix time.
	maxRelativeExpiry = 30 * 24 * 60 * 60

	levelMajority          = 1
	levelPersistToMajority = 3
)

func (c *session) unknown(what status) reply {
	return reply{status: what, datatype: datatypeJSON, value: fmt.Appendf(nil, `{"manifest_uid":"%x"}`, c.bucket.manifest)}
}

// reach gives the collection, or nil and the refusal. A collection is unknown
// to a user who has no privilege on it at all.
func (c *session) reach(id uint32, need privilege) (*collection, reply) {
	found := c.bucket.collections[id]
	switch {
	case found == nil || !c.user().may(mayAnything, found.keyspace):
		return nil, c.unknown(statusUnknownCollection)
	case !c.user().may(need, found.keyspace):
		return nil, reply{status: statusNoAccess}
	}
	return found, reply{}
}

func (c *session) collectionID(r *request) reply {
	path := strings.Split(string(r.key)+string(r.value), ".")
	if len(path) != 2 {
		return invalid("the path must be scope.collection")
	}
	for i := range path {
		if path[i] == "" {
			path[i] = defaultName
		}
	}
	found := c.bucket.find(path[0], path[1])
	switch {
	case c.bucket.scopes[path[0]] == nil:
		return c.unknown(statusUnknownScope)
	case found == nil || !c.user().may(mayAnything, found.keyspace):
		return c.unknown(statusUnknownCollection)
	}
	return reply{extras: binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, c.bucket.manifest), found.id)}
}

// splitKey takes the collection's id off the front of the request's key.
func (c *session) splitKey(r *request) (id uint32, key string) {
	if !c.features[featureCollections] {
		return 0, string(r.key)
	}
	wide, n := binary.Uvarint(r.key)
	if n <= 0 || wide != uint64(uint32(wide)) {
		return 0, ""
	}
	return uint32(wide), string(r.key[n:])
}

// locate gives the request's collection and key, or nil and the refusal.
func (c *session) locate(r *request, need privilege) (*collection, string, reply) {
	id, key := c.splitKey(r)
	switch {
	case key == "" || len(key) > maxDefaultKeyBytes || id != 0 && len(key) > maxKeyBytes:
		return nil, "", invalid("invalid key length")
	case c.bucket.vBucketOf(key) != r.vBucket:
		return nil, "", invalid("the key does not belong to this vBucket")
	}
	in, refusal := c.reach(id, need)
	return in, key, refusal
}

func (d *document) datatype() uint8 {
	if d.isJSON {
		return datatypeJSON
	}
	return 0
}

func (c *session) get(r *request) reply {
	if len(r.value) > 0 || r.cas != 0 || r.opcode == opGet && len(r.extras) > 0 {
		return invalid("a read takes a key alone")
	}
	in, key, refusal := c.locate(r, mayRead)
	if in == nil {
		return refusal
	}
	c.server.counts.Reads++
	doc := in.partitions[r.vBucket][key]
	switch {
	case !doc.alive():
		return reply{status: statusNotFound}
	case r.opcode == opGet:
		return reply{cas: doc.cas, datatype: doc.datatype(), extras: binary.BigEndian.AppendUint32(nil, doc.flags), value: doc.value}
	}
	meta := binary.BigEndian.AppendUint32(make([]byte, 4), doc.flags)
	meta = binary.BigEndian.AppendUint32(meta, doc.expiry())
	meta = binary.BigEndian.AppendUint64(meta, doc.sequence)
	return reply{cas: doc.cas, extras: append(meta, doc.datatype())}
}

func (c *session) mutate(r *request) reply {
	switch {
	case r.opcode == opDelete && len(r.extras)+len(r.value) > 0, r.opcode != opDelete && len(r.extras) != 8:
		return invalid("wrong extras or value for the command")
	case r.opcode == opAdd && r.cas != 0:
		return invalid("CAS should not be set")
	case r.preserveExpiry && (r.opcode == opAdd || r.opcode == opDelete):
		return invalid("the command cannot preserve the expiry")
	}
	in, key, refusal := c.locate(r, mayWrite)
	if in == nil {
		return refusal
	}
	old := in.partitions[r.vBucket][key]
	if refusal := c.bucket.refuses(r, old); refusal != statusSuccess {
		return reply{status: refusal}
	}

	s := c.server
	s.lastCAS = max(s.lastCAS+1, uint64(time.Now().UnixNano()))
	c.bucket.sequences[r.vBucket]++
	done := reply{cas: s.lastCAS}
	if c.features[featureSequences] {
		const vBucketUUID = 0x5eed
		done.extras = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, vBucketUUID), c.bucket.sequences[r.vBucket])
	}
	if r.durable {
		s.counts.Durable[r.level]++
	}
	if r.opcode == opDelete {
		s.counts.Deletes++
		delete(in.partitions[r.vBucket], key)
		return done
	}
	s.counts.Writes++
	doc := &document{
		value: r.value, flags: binary.BigEndian.Uint32(r.extras), isJSON: json.Valid(r.value),
		cas: s.lastCAS, sequence: c.bucket.sequences[r.vBucket],
		expires: in.expiresAt(binary.BigEndian.Uint32(r.extras[4:])), onDisk: time.Now(),
	}
	switch {
	case r.level > levelMajority:
	case old.alive():
		doc.onDisk = old.onDisk
	default:
		doc.onDisk = doc.onDisk.Add(s.config.PersistDelay)
	}
	if r.preserveExpiry && old.alive() {
		doc.expires = old.expires
	}
	if in.partitions[r.vBucket] == nil {
		in.partitions[r.vBucket] = map[string]*document{}
	}
	in.partitions[r.vBucket][key] = doc
	return done
}

func (b *bucket) refuses(r *request, old *document) status {
	switch {
	case len(r.value) > maxValueBytes:
		return statusTooBig
	case r.durable && (r.level < levelMajority || r.level > levelPersistToMajority || b.Ephemeral && r.level != levelMajority):
		return statusInvalidDurability
	case r.durable && b.Replicas > 0:
		return statusDurabilityImpossible
	case !old.alive() && (r.opcode == opReplace || r.opcode == opDelete || r.cas != 0):
		return statusNotFound
	case old.alive() && (r.opcode == opAdd || r.cas != 0 && r.cas != old.cas):
		return statusExists
	}
	return statusSuccess
}

func (c *collection) expiresAt(expiry uint32) time.Time {
	var at time.Time
	switch {
	case expiry > maxRelativeExpiry:
		at = time.Unix(int64(expiry), 0)
	case expiry > 0:
		at = time.Now().Add(time.Duration(expiry) * time.Second)
	}
	if latest := time.Now().Add(time.Duration(c.maxTTL) * time.Second); c.maxTTL > 0 && (at.IsZero() || at.After(latest)) {
		return latest
	}
	return at
}
