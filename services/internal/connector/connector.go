// Package connector is how a source or a target describes itself. Each connector's package has a descriptor, and
// services/rootstream/connectors lists them in the Registry that is passed to everything else.
//
// A descriptor has two parts: a kind, which the pure packages can read, and the functions that open and draft. It
// does not say which database a connection leads to. For that, ask the open connection: see source.Source and target.Identifier.
package connector

import (
	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A Source describes a source connector.
type Source struct {
	*model.SourceKind
	Open source.Opener
}

// A Target describes a target connector.
type Target struct {
	*model.TargetKind
	// Open works like a target.Opener. The connector's own settings are already checked, and their defaults are filled in.
	Open func(settings model.Target, host Host) (target.Target, error)
	// Draft, if set, returns the destination of an entity that `rootstream init` drafts. The pipeline's and the entity's name
	// contain only letters, digits and underscores.
	Draft func(pipeline, entity string) model.Destination
	// Default marks the target that a draft uses if the user chooses none.
	Default bool
}

// A Host holds the resources of the running process that a target may use.
type Host struct {
	// NATS is the process's own connection, and Domain its JetStream domain.
	NATS   *nats.Conn
	Domain string
}
