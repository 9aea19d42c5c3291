package couchbase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const markVersion = 1

// A mark is a target.Mark, decoded.
type mark struct {
	Version int `json:"v"`
	// Bucket is the bucket's UUID, and Collection the collection's id in it.
	Bucket     string `json:"bucket"`
	Collection uint32 `json:"collection"`
	// Histories has one vBucket of each node. A crash or a flush affects all the vBuckets of a node alike.
	Histories []history `json:"histories,omitempty"`
	// Revision is used to detect a flush until a history is known.
	Revision *revision `json:"revision,omitempty"`
	// Layout is a hash of which node has which vBucket. It is kept while some node has no history here.
	Layout uint64 `json:"layout,omitempty"`
	// UnknownSince is kept while some node has no history here. What happened before that time has been reported.
	UnknownSince time.Time `json:"unknownSince,omitzero"`
	// Expiring is set while a maxTTL applies, or the bucket evicts.
	Expiring bool `json:"expiring,omitempty"`
}

// A revision is a version of the bucket's cluster map. A flush makes a new one with the same content.
type revision struct {
	Number  int64  `json:"number"`
	Content uint64 `json:"content"`
}

func decodeMark(text target.Mark) (m mark, err error) {
	if text != "" && (json.Unmarshal([]byte(text), &m) != nil || m.Version != markVersion) {
		return m, model.UnsupportedByConnector.Issue("what is stored about the target was written by a newer Rootstream, or is damaged").
			WithHint("Run the version that last ran this entity, or run `rootstream start --snapshot`.").Fatal()
	}
	return m, nil
}

// Mark implements target.Marker. It costs one request for the collection, and one for each node.
func (d destination) Mark(ctx context.Context, earlier target.Mark) (target.Mark, string, error) {
	was, err := decodeMark(earlier)
	if err != nil {
		return "", "", err
	}
	now, loss, err := marker{d.collection}.mark(ctx, was)
	if err != nil {
		return "", "", err
	}
	if loss != "" {
		d.collection.searches.reset(d.collection.String())
	}
	text, err := json.Marshal(now)
	return target.Mark(text), loss, err
}

// A marker takes the marks of a collection, and compares them to find out whether documents were lost.
type marker struct{ *collection }

func (c marker) mark(ctx context.Context, was mark) (now mark, loss string, err error) {
	began := time.Now()
	if now, err = c.identify(ctx); err != nil {
		return now, "", err
	}
	properties, err := c.properties(ctx, propertyLife)
	if err != nil {
		return now, "", err
	}
	// A new maxTTL is reported as a loss rather than an error, so that this mark is stored. The stored mark
	// then leads to a search for expired documents when the maxTTL is removed.
	expiry := c.refuseExpiry(properties)
	now.Expiring = expiry != nil
	if now.Expiring && was.Expiring {
		return now, "", expiry
	}
	replaced := c.replacement(was, now)
	if replaced != "" {
		was.Histories = nil
		was.Revision = nil
	}
	// New histories are taken before the old are checked, so that nothing can happen unseen between the two.
	fresh, err := c.moreHistories(ctx, was.Histories, properties.layout)
	if err != nil {
		return now, "", err
	}
	kept, undone, err := c.follow(ctx, was.Histories, properties)
	if err != nil {
		return now, "", err
	}
	unseen, err := c.followWrites(ctx, was, properties)
	if err != nil {
		return now, "", err
	}
	now.Histories = append(kept, fresh...)
	flushed, err := c.revise(ctx, was, &now, properties)
	moved := c.compareLayouts(was, &now, properties)
	loss = cmp.Or(replaced, undone, c.expiryChange(was, now), unseen, flushed, moved)
	if len(uncovered(now.Histories, properties.layout)) > 0 {
		now.UnknownSince = was.UnknownSince
		if loss != "" || was.UnknownSince.IsZero() {
			now.UnknownSince = began
		}
	}
	return now, loss, err
}

// followWrites looks for a loss on the nodes of which the earlier mark had no history. It goes by the first write that this process has
// made to each of them since. That write may have been to another collection, so the loss is only a possible one.
func (c marker) followWrites(ctx context.Context, was mark, p properties) (loss string, err error) {
	if was.UnknownSince.IsZero() {
		return "", nil
	}
	var firsts []history
	for _, node := range uncovered(was.Histories, p.layout) {
		if first, ok := c.histories.firstOn(node, p.layout, was.UnknownSince); ok {
			firsts = append(firsts, first)
		}
	}
	_, loss, err = c.follow(ctx, firsts, p)
	switch {
	case errors.Is(err, errNoRole): // Couchbase 7.0 shows a history only to a reader of the whole bucket.
		return "", nil
	case loss != "":
		return target.PossibleLoss, nil
	}
	return "", err
}

// compareLayouts looks for a loss on the nodes that have no known history. A failover of such a node looks the
// same as a rebalance, and loses documents unless replicas have them all.
func (c marker) compareLayouts(was mark, now *mark, p properties) (loss string) {
	if p.layout.replicated() && c.settings.survivesFailure(p) {
		return ""
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, p.layout)
	if len(uncovered(now.Histories, p.layout)) > 0 {
		now.Layout = hash.Sum64()
	}
	if was.Layout != 0 && was.Layout != hash.Sum64() {
		return target.PossibleLoss
	}
	return ""
}

func (c marker) replacement(was, now mark) (loss string) {
	switch {
	case was.Version == 0:
		return ""
	case was.Bucket != now.Bucket:
		return fmt.Sprintf("the bucket %q was created anew", c.settings.bucket)
	case was.Collection != now.Collection:
		return fmt.Sprintf("the collection %s was created anew", c)
	}
	return ""
}

func (c marker) expiryChange(was, now mark) (loss string) {
	switch {
	case was.Version == 0 || was.Expiring == now.Expiring:
		return ""
	case now.Expiring:
		return fmt.Sprintf("a maxTTL now applies to %s, so what was last written will expire", c)
	}
	return fmt.Sprintf("the maxTTL of %s was lifted, but what was written under it still expires", c)
}

// follow checks the earlier histories for a loss. It gives their current UUIDs, for one vBucket of each node.
func (c marker) follow(ctx context.Context, histories []history, p properties) (kept []history, loss string, err error) {
	for _, h := range histories {
		state, err := c.observe(ctx, h)
		if errors.Is(err, errForgotten) {
			loss = fmt.Sprintf("the bucket %q was flushed, or a node was lost that had no replica", c.settings.bucket)
			continue
		}
		if err != nil {
			return nil, "", err
		}
		if state.DidFailover && !c.settings.survivesFailure(p) {
			loss = cmp.Or(loss, fmt.Sprintf("a node of the bucket %q crashed or was failed over, and with durability %s that can undo writes",
				c.settings.bucket, c.settings.durability))
		}
		if !covers(kept, p.layout.nodeOf(h.VBucket), p.layout) {
			kept = append(kept, history{h.VBucket, uint64(state.VbUUID)})
		}
	}
	return kept, loss, nil
}

func covers(histories []history, node int, in layout) bool {
	return slices.ContainsFunc(histories, func(h history) bool { return in.nodeOf(h.VBucket) == node })
}

// uncovered lists the nodes that have none of the histories.
func uncovered(histories []history, in layout) []int {
	return slices.DeleteFunc(in.nodes(), func(node int) bool { return covers(histories, node, in) })
}

// moreHistories gives a history for each node that has none yet, where one can be found.
func (c marker) moreHistories(ctx context.Context, have []history, in layout) ([]history, error) {
	found, lacking, err := c.knownHistories(ctx, uncovered(have, in), in)
	if err != nil || len(lacking) == 0 {
		return found, err
	}
	c.search(ctx, lacking, in)
	more, _, err := c.knownHistories(ctx, lacking, in)
	return append(found, more...), err
}

// knownHistories looks up each node's history among the histories that this process has seen, and returns the nodes that lack one.
func (c marker) knownHistories(ctx context.Context, nodes []int, in layout) (found []history, lacking []int, err error) {
	for _, node := range nodes {
		met, ok := c.histories.latestOn(node, in)
		if !ok {
			lacking = append(lacking, node)
			continue
		}
		state, err := c.observe(ctx, met.history)
		switch {
		// Couchbase 7.0 shows a history only to a reader of the whole bucket.
		case errors.Is(err, errForgotten), errors.Is(err, errNoRole):
			c.histories.forgetUpTo(met, in)
			lacking = append(lacking, node)
		case err != nil:
			return nil, nil, err
		default:
			found = append(found, history{met.VBucket, uint64(state.VbUUID)})
		}
	}
	return found, lacking, nil
}

// revise looks for a flush while no history is known, which is the case until a document has been seen. A new
// revision of the cluster map with unchanged content may then mean a flush.
func (c marker) revise(ctx context.Context, was mark, now *mark, p properties) (loss string, err error) {
	if was.Revision == nil && (len(now.Histories) > 0 || p.bucket == nil) {
		return "", nil
	}
	present, err := c.revision(ctx)
	if err != nil {
		return "", err
	}
	if old := was.Revision; old != nil && present.Content == old.Content {
		if present.Number > old.Number {
			loss = target.PossibleLoss
		}
		// The node that answers may be behind the one that answered before.
		present.Number = max(present.Number, old.Number)
	}
	if len(now.Histories) == 0 {
		now.Revision = &present
	}
	return loss, nil
}

func (c marker) revision(ctx context.Context) (revision, error) {
	type clusterMap struct {
		Revision int64  `json:"rev"`
		Manifest string `json:"collectionsManifestUid"`
		Servers  struct {
			Layout layout `json:"vBucketMap"`
		} `json:"vBucketServerMap"`
	}
	var described clusterMap
	err := c.link.read(ctx, func(ctx context.Context, s *session) (err error) {
		described, err = askManager[clusterMap](ctx, s, "/pools/default/b/")
		return err
	})
	content := fnv.New64a()
	fmt.Fprint(content, described.Manifest, described.Servers.Layout)
	return revision{described.Revision, content.Sum64()}, c.explain(ctx, reading, err)
}
