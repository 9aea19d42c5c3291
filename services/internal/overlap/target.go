package overlap

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// SameTarget reports whether two targets keep a destination in the same database or bucket. certain is false if one of
// their servers does not identify itself.
func SameTarget(ctx context.Context, a, b target.Target, where model.Destination) (same, certain bool) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	var identities []model.Identity
	for _, t := range []target.Target{a, b} {
		identifier, ok := t.(target.Identifier)
		if !ok {
			return false, false
		}
		identity, err := identifier.Identify(ctx, where)
		if err != nil || !identity.Known() {
			return false, false
		}
		identities = append(identities, identity)
	}
	return identities[0].SamePlace(identities[1]), true
}

// MayShareTarget reports whether another pipeline may write to the database or bucket that holds the entity's destination.
func (c *Checker) MayShareTarget(ctx context.Context, other *model.Pipeline) bool {
	return c.sharingWith(ctx, other) != notShared
}

// sharing says whether two pipelines write to one database or bucket.
type sharing int

const (
	notShared sharing = iota
	// sameAddress means that the two have one address, but a server did not identify itself.
	sameAddress
	samePlace
)

func (c *Checker) sharingWith(ctx context.Context, other *model.Pipeline) sharing {
	if other.ID == c.view.Pipeline.ID {
		return samePlace
	}
	ours, err := c.connections.Target(c.view.Pipeline)
	theirs, theirErr := c.connections.Target(other)
	if err != nil || theirErr != nil {
		return notShared // A target with invalid settings cannot write anywhere.
	}
	same, certain := SameTarget(ctx, ours, theirs, c.definition().Destination)
	if same {
		return samePlace
	}
	// Without identities, compare the addresses. If every server that does not answer counted as shared, this entity's destination
	// could not be swept.
	if !certain && other.Target.SameAddress(c.view.Pipeline.Target) {
		return sameAddress
	}
	return notShared
}
