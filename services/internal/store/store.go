// Package store keeps Rootstream's configuration and state in JetStream.
//
// Most records have one kind of writer. Control writes the desired state (Pipeline, Entity, Requests). The capture that holds an
// entity's lease writes the actual state (Run, Sources, Progress). Any service writes what has gone wrong (faults, holds and
// failures that are being retried). There are two exceptions. The capture keeps a table entity's definition in step with the table,
// and the services also write Requests, for example to ask for a sweep.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
)

const (
	configBucket   = "rootstream_config"
	progressBucket = "rootstream_progress"
	failureBucket  = "rootstream_troubles"
)

// A Store is one process's access to the records. A record of a pipeline or an entity is keyed by its id.
type Store struct {
	Pipelines Table[model.Pipeline]
	Entities  Table[Entity]
	Requests  Table[Requests]
	Runs      Table[Run]
	Sources   Table[Sources]
	Faults    Table[Fault]
	Holds     Table[Fault]
	Progress  Table[Progress]
	Deferred  Table[Deferred]
	Firings   Table[Firings]
	Read      Table[ReadMarks]

	Skipped       *SkippedList
	Notifications *NotificationLog
	Failures      *Failures

	// Hasher is keyed with the deployment's secret.
	Hasher *model.Hasher

	bus          *streams.Bus
	vault        *vault
	config       *broker.Bucket
	released     Table[[]uint64]
	deploymentID string
}

// Open creates the store if it is new. It refuses a store that a later release wrote, or whose credentials were encrypted with
// another secret key. Every source and target that is read from the store gets its Kind from connectors.
func Open(ctx context.Context, bus *streams.Bus, secretKey string, connectors *connector.Registry) (*Store, error) {
	vault, err := newVault(secretKey, connectors)
	if err != nil {
		return nil, err
	}
	config, err := bus.Bucket(ctx, configBucket, "Pipelines, entities and their plans", 0)
	if err != nil {
		return nil, err
	}
	progress, err := bus.Bucket(ctx, progressBucket, "How far each entity has come", 0)
	if err != nil {
		return nil, err
	}
	failures, err := bus.Bucket(ctx, failureBucket, "Failures that are being retried", failureLife)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Pipelines: Table[model.Pipeline]{bucket: config, kind: "pipeline", seal: vault.sealPipeline, unseal: vault.unsealPipeline},
		Entities:  NewTable[Entity](config, "entity"),
		Requests:  NewTable[Requests](config, "requests"),
		Runs:      NewTable[Run](config, "run"),
		Sources:   Table[Sources]{bucket: config, kind: "sources", seal: vault.sealSources, unseal: vault.unsealSources},
		Faults:    NewTable[Fault](config, "fault"),
		Holds:     NewTable[Fault](config, "held"),
		Progress:  NewTable[Progress](progress, "progress"),
		Deferred:  NewTable[Deferred](progress, "deferred"),
		Firings:   NewTable[Firings](progress, "firings"),
		Read:      NewTable[ReadMarks](progress, "read"),
		bus:       bus,
		vault:     vault,
		config:    config,
		released:  NewTable[[]uint64](progress, "released"),
		Failures:  &Failures{bus: bus, table: NewTable[model.Issue](failures, "trouble")},
	}
	if err := vault.check(ctx, NewTable[string](config, "secret")); err != nil {
		return nil, err
	}
	if s.deploymentID, err = loadDeploymentID(ctx, NewTable[string](config, "deployment")); err != nil {
		return nil, err
	}
	if s.Hasher, err = model.NewHasher(secretKey); err != nil {
		return nil, err
	}
	if s.Skipped, err = openSkippedList(ctx, bus, s.Hasher); err != nil {
		return nil, err
	}
	s.Notifications = &NotificationLog{bus: bus}
	if s.Notifications.stream, err = bus.Stream(ctx, notificationStream); err != nil {
		return nil, err
	}
	return s, nil
}

// NewID makes an id for a pipeline, an agent or an entity. It is safe in a
// subject, a stream's name and an SQL identifier.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// Forget removes all that is stored about an entity, its definition last.
func (s *Store) Forget(ctx context.Context, entityID string) error {
	err := errors.Join(
		s.Skipped.Clear(ctx, entityID),
		s.Progress.Delete(ctx, entityID),
		s.SaveReleased(ctx, entityID, nil),
		s.Deferred.forget(ctx, entityID),
		s.Firings.forget(ctx, entityID),
		s.Holds.forget(ctx, entityID),
		s.Faults.forget(ctx, entityID),
		s.Runs.Delete(ctx, entityID),
		s.Sources.Delete(ctx, entityID),
		s.Requests.forget(ctx, entityID),
	)
	if err != nil {
		return err
	}
	return s.Entities.Delete(ctx, entityID)
}

// subjectsOf lists the subjects of a stream that match a filter and hold a message.
func subjectsOf(ctx context.Context, bus *streams.Bus, name, filter string) (map[string]uint64, error) {
	// A handle's Info is not safe for concurrent use, so each call has its own.
	stream, err := bus.JetStream().Stream(ctx, name)
	if err == nil && stream.CachedInfo().State.Msgs == 0 {
		return nil, nil
	}
	var info *jetstream.StreamInfo
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	}
	if err != nil {
		return nil, fmt.Errorf("read the stream %s: %w", name, err)
	}
	return info.State.Subjects, nil
}
