package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const markVersion = 1

// A mark is the content of a target.Mark.
type mark struct {
	// Collection is the collection's UUID. All members of a replica set have the same.
	Collection string `json:"collection"`
	// Expiring is set while the collection drops documents by itself.
	Expiring bool `json:"expiring,omitempty"`
}

// Mark implements target.Marker.
func (d *destination) Mark(ctx context.Context, earlier target.Mark) (text target.Mark, loss string, err error) {
	was, err := target.DecodeMark[mark](earlier, markVersion)
	if err != nil {
		return "", "", err
	}
	state, err := d.state(ctx)
	if err != nil {
		return "", "", err
	}
	if !state.exists() {
		return "", "", d.notFound()
	}
	expiry := d.refuseExpiry(d.spec, state)
	now := mark{Collection: state.uuid(), Expiring: expiry != nil}
	switch {
	case now.Expiring && was.Expiring:
		return "", "", expiry.Transient()
	case now.Expiring:
		// This is reported as a loss so that the mark is stored. The collection is then filled again when the cause is removed.
		loss = expiry.Message
	case was.Collection == "":
	case was.Collection != now.Collection:
		loss = fmt.Sprintf("the collection %s is not the one that was written: it was created anew, or is in another database", d.collection)
	case was.Expiring:
		loss = fmt.Sprintf("the collection %s dropped documents by itself until now", d.collection)
	}
	text, err = target.NewMark(markVersion, now)
	return text, loss, err
}

// Position implements target.Positioner, with the replica set's election term. Only a restore makes that go back.
// The time of the last write would tell nothing, since a restored server takes it from the clock.
func (d *destination) Position(ctx context.Context) (target.Position, error) {
	h, err := d.link.hello(ctx)
	if err != nil || h.SetName == "" || !h.IsWritablePrimary {
		return target.Position{}, err
	}
	return target.Position{History: h.SetName, Offset: uint64(max(h.LastWrite.OpTime.Term, 0))}, nil
}

// Identify implements target.Identifier. A database has no id, so the collection's UUID stands for it once there is a collection.
func (c *connection) Identify(ctx context.Context, where model.Destination) (model.Identity, error) {
	found, err := c.collection(where)
	if err != nil {
		return model.Identity{}, err
	}
	h, err := c.link.hello(ctx)
	if err != nil {
		return model.Identity{}, err
	}
	p, err := found.properties(ctx)
	if err != nil {
		return model.Identity{}, err
	}
	identity := model.Identity{Engine: "MongoDB", Name: c.link.address.database, ID: p.uuid()}
	switch {
	case h.isRouter() && identity.ID == "":
		return model.Identity{}, nil // Nothing shows whether two routers belong to one cluster.
	case h.isRouter():
	case h.SetName != "" && identity.ID != "":
		// This tells a replica set from a copy of its files, and stays the same when the primary changes.
		identity.Server = h.SetName + "/" + strings.Join(slices.Sorted(slices.Values(h.Hosts)), ",")
	default:
		identity.Server = h.TopologyVersion.ProcessID.Hex()
	}
	return identity, nil
}
