// Package model defines the product's concepts as plain values: pipelines,
// entities, levels, keys, column types, and issues with their codes.
// It does no I/O. The JSON names of its types are part of the stored format.
package model

import (
	"cmp"
	"time"
)

// A Pipeline joins one source to one target. Its entities are stored in separate records.
type Pipeline struct {
	ID          string `json:"pipelineId"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Source and Target are nil until they are added. The API calls each of them an agent.
	Source *Source `json:"source,omitempty"`
	Target *Target `json:"target,omitempty"`
	// Maintenance pauses every entity and makes the pipeline read-only.
	Maintenance bool `json:"maintenance,omitempty"`
}

// SourceType names a source connector.
type SourceType string

// A Source is the connection to the database that a pipeline reads.
type Source struct {
	AgentID string     `json:"agentId"`
	Type    SourceType `json:"type"`
	// Kind describes the connector that Type names. Whoever reads a source from the store, a file or a request sets it.
	Kind *SourceKind `json:"-"`
	// URL is the driver's own connection string, and a secret.
	URL string `json:"url"`
	// EnableCapture lets Rootstream run the statements that turn capture on.
	EnableCapture bool `json:"enableCapture,omitempty"`
	Limits
}

// Limits bound what Rootstream asks of a source. A zero field means its default.
type Limits struct {
	// MaxConnections is per process, for all entities of the pipeline.
	MaxConnections int `json:"maxConnections,omitempty"`
	// MaxConcurrentSnapshots applies across all replicas. Sweeps and verifications count as snapshots.
	MaxConcurrentSnapshots int `json:"maxConcurrentSnapshots,omitempty"`
	// SnapshotRowsPerSecond is shared by the running snapshots. It has no default.
	SnapshotRowsPerSecond int           `json:"snapshotRowsPerSecond,omitempty"`
	PollInterval          time.Duration `json:"pollInterval,omitempty"`
	// FetchSize is the most change rows or keys that one statement returns.
	FetchSize int `json:"fetchSize,omitempty"`
	// MaxBatchSize is the most roots in a batch.
	MaxBatchSize int `json:"maxBatchSize,omitempty"`
	// MaxBacklogBytes is the most that the pipeline's change stream keeps for entities that are stopped or behind.
	MaxBacklogBytes int64 `json:"maxBacklogBytes,omitempty"`
}

// WithDefaults fills the limits that were left out.
func (l Limits) WithDefaults() Limits {
	l.MaxConnections = cmp.Or(l.MaxConnections, 8)
	l.MaxConcurrentSnapshots = cmp.Or(l.MaxConcurrentSnapshots, 2)
	l.PollInterval = cmp.Or(l.PollInterval, 500*time.Millisecond)
	l.FetchSize = cmp.Or(l.FetchSize, 10_000)
	l.MaxBatchSize = cmp.Or(l.MaxBatchSize, 2_000)
	l.MaxBacklogBytes = cmp.Or(l.MaxBacklogBytes, 1<<30)
	return l
}

// TargetType names a target connector.
type TargetType string

// A Target is the connection to the system that a pipeline writes.
type Target struct {
	AgentID string     `json:"agentId"`
	Type    TargetType `json:"type"`
	// Kind describes the connector that Type names. Whoever reads a target from the store, a file or a request sets it.
	Kind *TargetKind `json:"-"`
	// URL and Password are secrets. For NATS targets an empty URL means the
	// server that Rootstream itself uses.
	URL      string `json:"url,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// Bucket is the Couchbase bucket.
	Bucket     string `json:"bucket,omitempty"`
	Durability string `json:"durability,omitempty"`
	CAFile     string `json:"caFile,omitempty"`
	// CertFile and KeyFile are the paths of a client certificate for Couchbase, and of its key.
	CertFile string `json:"certFile,omitempty"`
	KeyFile  string `json:"keyFile,omitempty"`
	// CredentialsFile is the path of a NATS user's JWT and seed, and Domain a JetStream domain.
	CredentialsFile string `json:"credentialsFile,omitempty"`
	Domain          string `json:"domain,omitempty"`
	// Own holds the connector's settings that have no field above. A new setting goes here, and needs no new field. All values in
	// Own are stored encrypted.
	Own SettingValues `json:"connectorSettings,omitempty"`
}
