// Package access authenticates callers. It stores users, sessions, API tokens, data access policies and the audit trail.
//
// Every request reads the store, so a change holds at once on every replica.
// No password or token is stored, only its hash.
package access

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
)

// Config is what a Directory works with.
type Config struct {
	Bus *streams.Bus
	// Mirror tells a restore whether the deployment already has pipelines.
	Mirror *store.Mirror
	// Policy checks a policy before it is saved.
	Policy *policy.Service
	// ServerToken is the first Super Admin's bearer token. An empty one admits nobody.
	ServerToken string
	// SecretKey is the HMAC key for digests of guessable text, so that reading the store is not enough to test a guess.
	SecretKey string
	Log       zerolog.Logger
	// Now is the clock. Nil means the system's.
	Now func() time.Time
}

// A Directory knows the users, and their passwords, sessions and API tokens. Its methods are safe for concurrent use.
// The caller has to check that the user has the role that an operation needs.
type Directory struct {
	Policies *Policies
	Audit    *AuditTrail

	config   Config
	users    store.Table[account]
	tokens   store.Table[grant]
	sessions store.Table[grant]
	attempts store.Table[attemptCount]
	// hashing is a semaphore that limits the memory and the cores used for hashing passwords.
	hashing chan struct{}
}

func openAccessBucket(ctx context.Context, bus *streams.Bus) (*broker.Bucket, error) {
	return bus.Bucket(ctx, "rootstream_access", "Users, API tokens and policies", 0)
}

// Open creates the buckets and the audit trail if they are new.
func Open(ctx context.Context, config Config) (*Directory, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	records, err := openAccessBucket(ctx, config.Bus)
	if err != nil {
		return nil, err
	}
	expiring, err := config.Bus.Bucket(ctx, "rootstream_sessions", "Sessions and failed logins", sessionLife)
	if err != nil {
		return nil, err
	}
	trail, err := config.Bus.Stream(ctx, auditStream)
	if err != nil {
		return nil, err
	}
	d := &Directory{
		Policies: &Policies{table: policiesIn(records), checker: config.Policy},
		config:   config,
		users:    store.NewTable[account](records, "user"),
		tokens:   store.NewTable[grant](records, "token"),
		sessions: store.NewTable[grant](expiring, "session"),
		attempts: store.NewTable[attemptCount](expiring, "attempts"),
		hashing:  make(chan struct{}, 2),
	}
	d.Audit = &AuditTrail{bus: config.Bus, stream: trail, log: config.Log, now: d.now}
	return d, nil
}

func (d *Directory) now() time.Time { return d.config.Now().UTC().Truncate(time.Second) }

// exclusively runs write while no other replica changes users or makes tokens.
func (d *Directory) exclusively(ctx context.Context, write func(context.Context) error) error {
	return d.config.Bus.Leases.WithLock(ctx, "access", write)
}

// digest is a plain SHA-256 hash. Use it only for text that is random or is not secret.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// keyedDigest is an HMAC under the secret key. Use it for text that a person may have chosen, which could be guessed.
func (d *Directory) keyedDigest(text string) string {
	mac := hmac.New(sha256.New, []byte(d.config.SecretKey))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}
