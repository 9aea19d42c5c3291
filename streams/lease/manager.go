// Package lease keeps two processes from doing the same work. It has the leases of entities and log readers, slots and locks, and
// the one heartbeat that keeps all those of a process in force.
package lease

import (
	"context"

	"github.com/rootstream/rootstream/streams/broker"
)

const (
	// Bucket is the key-value bucket of the leases.
	Bucket = "rootstream_leases"
	// HeartbeatBucket has a key for each process that holds leases. It expires when the process falls silent.
	HeartbeatBucket = "rootstream_heartbeats"

	// heartbeatBytes is the size limit of HeartbeatBucket, on an account that requires one.
	heartbeatBytes = 1 << 20
)

// A Manager takes and keeps the leases of one process.
type Manager struct {
	client             *broker.Client
	leases, heartbeats *broker.Bucket
	heartbeat          currentHeartbeat
	lines              leaseLines
}

// Open creates the buckets of the leases and the heartbeats, if they do not exist yet.
func Open(ctx context.Context, client *broker.Client) (*Manager, error) {
	heartbeats, err := client.SizedBucket(ctx, HeartbeatBucket, "The processes whose leases are in force", client.AckWait(), heartbeatBytes)
	if err != nil {
		return nil, err
	}
	leases, err := client.Bucket(ctx, Bucket, "Who captures which entity, and who is copying", 0)
	if err != nil {
		return nil, err
	}
	return &Manager{client: client, leases: leases, heartbeats: heartbeats}, nil
}
