package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Run is an entity as its capture has set it up. The deriver, the assemblers
// and the writers work only while it matches the entity's definition.
type Run struct {
	// Setup says how far the capture has come, and with which start.
	lifecycle.Setup `json:"-"`
	// Revision is the revision of the definition that was set up.
	Revision uint64 `json:"revision"`

	// Generation and Epoch go into every message. KeyGeneration is the last generation that changed the key or the target.
	// Rechecks from before it are dropped.
	Generation    uint64 `json:"generation"`
	KeyGeneration uint64 `json:"keyGeneration"`
	Epoch         uint64 `json:"epoch"`
	// LaneEpoch is the epoch in which Lanes or LooseColumns last changed.
	LaneEpoch uint64 `json:"laneEpoch"`
	// LooseColumns are the indexes of the key's columns that are ignored when a root's lane is chosen.
	LooseColumns []int `json:"looseColumns,omitempty"`

	Plan  query.Plan `json:"plan"`
	Lanes int        `json:"lanes"`
	// Tables are the source's tables as they were when the plan was made.
	Tables []drift.Table `json:"tables,omitempty"`
	// Surroundings are the source's settings and functions at that time.
	Surroundings drift.Surroundings `json:"surroundings,omitzero"`

	// Keyspaces lists the key mappings that the entity has used in its present collection since the collection was last emptied.
	// The current mapping is last.
	Keyspaces []Keyspace `json:"keyspaces,omitempty"`
	// TargetMark is the target.Mark that the destination had when it was last looked at.
	TargetMark string `json:"targetMark,omitempty"`
}

// A Keyspace is a key mapping and a root key's columns, which together determine a set of ids.
type Keyspace struct {
	Mapping model.KeyMapping `json:"mapping"`
	Key     []model.Column   `json:"key"`
}

// FingerprintOf sums up what the position and the documents of a definition and its plan depend on.
func FingerprintOf(pipeline *model.Pipeline, entity *model.Entity, plan *query.Plan) lifecycle.Fingerprint {
	place := PlaceOf(pipeline, entity)
	mapping, _ := json.Marshal(entity.Destination.KeyMapping) // strings only
	return lifecycle.Fingerprint{
		Place:    place,
		Identity: digest(place, string(mapping), fmt.Sprintf("%q", plan.Root.Key)),
		Lineage:  digest(append(routesOf(plan), string(pipeline.Source.Type))...),
	}
}

// PlaceOf identifies the collection or table that an entity writes, regardless of its server. The result is stored, so
// its first parts and their order must never change.
func PlaceOf(pipeline *model.Pipeline, entity *model.Entity) string {
	t, d := pipeline.Target, &entity.Destination
	parts := slices.Concat(
		[]string{string(t.Type), t.Bucket, d.Scope, d.Collection, d.Bucket, d.Table.Schema, d.Table.Name, d.DocumentColumn},
		t.Kind.OwnConnection().Place(t.Text),
		t.Kind.OwnDestination().Place(d.Text),
	)
	return digest(fmt.Sprintf("%q", parts))
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:8])
}

// A Fault is what stopped or holds an entity. It counts only for the revision
// and the start under which it arose.
type Fault struct {
	Issue    model.Issue `json:"issue"`
	Revision uint64      `json:"revision"`
	Start    uint64      `json:"start"`
	// Hold is set where the delete guard is the cause.
	Hold *Hold `json:"hold,omitempty"`
}
