package overlap

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// neighboursEvery is how often the check for neighbours is repeated, since a neighbour's server may have been down the
// last time.
const neighboursEvery = time.Minute

// CheckNeighbours returns a fatal error if an entity of another pipeline wrote this entity's ids first. Saving an
// entity checks that too, but only if both targets answer at that time.
func (c *Checker) CheckNeighbours(ctx context.Context) error {
	if last := c.neighboursCheckedAt.Load(); last != nil && time.Since(*last) < neighboursEvery {
		return nil
	}
	earlier := c.earlierNeighbours()
	if len(earlier) == 0 {
		c.neighboursCheckedAt.Store(new(time.Now()))
		return nil
	}
	ours, err := c.connections.Target(c.view.Pipeline)
	if err != nil {
		return err
	}
	if err := ours.Ping(ctx); err != nil {
		return model.Blame(model.TargetUnavailable, err)
	}
	_, identified := SameTarget(ctx, ours, ours, c.definition().Destination)
	// Ask all neighbours at once, so that the timeouts of those that are down do not add up.
	shared := make([]sharing, len(earlier))
	var asking sync.WaitGroup
	for i, other := range earlier {
		asking.Go(func() { shared[i] = c.sharingWith(ctx, other.Pipeline) })
	}
	asking.Wait()
	if i := slices.Index(shared, samePlace); i >= 0 {
		issue := SharedKeyspace(c.view.Pipeline.Target.Kind, c.definition(), earlier[i].Name())
		issue.Hint += " Or delete one of the two. Then run `rootstream start --snapshot` for each that remains."
		return issue.Fatal()
	}
	if i := slices.Index(shared, sameAddress); i >= 0 {
		// Two accounts on one server can each have a bucket of that name. So the error is transient, and the next check may clear it.
		issue := SharedKeyspace(c.view.Pipeline.Target.Kind, c.definition(), earlier[i].Name())
		issue.Hint += " If the two write to different places, get that pipeline's target to answer."
		return issue.Transient()
	}
	if identified && ctx.Err() == nil { // A bucket that is yet to be created has no identity.
		c.neighboursCheckedAt.Store(new(time.Now()))
	}
	return ctx.Err()
}

// earlierNeighbours returns the entities of other pipelines that have an overlapping keyspace, on any server, and began
// to write it before this one. A stopped entity counts, since its documents are still there.
func (c *Checker) earlierNeighbours() []store.View {
	ours := KeyspaceOf(c.view.Pipeline, c.definition())
	return slices.DeleteFunc(c.places.at(c.mirror, ours.Where()), func(other store.View) bool {
		if other.Pipeline.ID == c.view.Pipeline.ID || other.Entity.Starts().Serial == 0 {
			return true
		}
		order := cmp.Or(other.Entity.WritesSince().Compare(c.view.Entity.WritesSince()), cmp.Compare(other.ID(), c.view.ID()))
		return order > 0 || !ours.Overlaps(KeyspaceOf(other.Pipeline, &other.Entity.Definition))
	})
}

// Covered returns a test of whether an id belongs to the entity, under a key mapping that it has or had. The test is
// false for the ids of other entities that write to the same collection.
func (c *Checker) Covered(ctx context.Context, ids *document.IDs) func(id string) bool {
	kind := c.view.Pipeline.Target.Kind
	prefixOf := func(d *model.Entity) string {
		present := document.NewIDs(nil, d.Destination.KeyMapping, kind)
		return present.Prefix()
	}
	ours, prefix := KeyspaceOf(c.view.Pipeline, c.definition()), ids.Prefix()
	former := prefix != prefixOf(c.definition())
	var others []string
	for _, other := range c.places.at(c.mirror, ours.Where()) {
		definition := &other.Entity.Definition
		if other.ID() == c.view.ID() {
			continue
		}
		theirs := prefixOf(definition)
		// Every other id under the entity's present prefix is its own. Otherwise CheckNeighbours would have stopped the entity.
		excluded := len(theirs) > len(prefix) || former && (theirs != "" || prefix == "")
		if excluded && nested(theirs, prefix) && c.MayShareTarget(ctx, other.Pipeline) {
			others = append(others, theirs)
		}
	}
	return func(id string) bool {
		return ids.Covers(id) && !slices.ContainsFunc(others, func(theirs string) bool { return strings.HasPrefix(id, theirs) })
	}
}
