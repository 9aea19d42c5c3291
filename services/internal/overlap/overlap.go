// Package overlap finds out whether an entity's destination overlaps data that the entity must not write or delete:
// the documents of another entity (a neighbour), or a table that its own pipeline reads.
package overlap

import (
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
)

// identifyTimeout is how long to wait for two targets to identify themselves.
const identifyTimeout = 10 * time.Second

// Connections gives a pipeline's open source and target.
type Connections interface {
	Source(*model.Pipeline) (source.Source, error)
	Target(*model.Pipeline) (target.Target, error)
}

// A Checker checks one running entity. It remembers a good result for a minute, and is safe for concurrent use.
type Checker struct {
	view        store.View
	mirror      *store.Mirror
	places      *Index
	connections Connections

	// sourceCheckedAt is when the destination was last found not to be a table of the source.
	sourceCheckedAt atomic.Pointer[time.Time]
	// neighboursCheckedAt is when no other entity was last found to write the same ids.
	neighboursCheckedAt atomic.Pointer[time.Time]
}

// NewChecker returns a checker for the entity of a view. The mirror and its index supply the other entities.
func NewChecker(view store.View, mirror *store.Mirror, places *Index, connections Connections) *Checker {
	return &Checker{view: view, mirror: mirror, places: places, connections: connections}
}

func (c *Checker) definition() *model.Entity { return &c.view.Entity.Definition }
