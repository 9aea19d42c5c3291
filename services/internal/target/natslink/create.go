package natslink

import (
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/broker"
)

const (
	// firstSize is the size limit that a stream begins with on an account that requires one.
	firstSize = 64 << 20
	// sizeMark is the key in a stream's metadata that records the size limit that Rootstream last set.
	sizeMark = "rootstream.max_bytes"

	storageHint = "Raise the account's JetStream storage (max_file) or the server's (max_file_store), or free some."
	streamsHint = "Raise the account's limit on streams (max_streams), or delete one."
)

// A Size holds the replica count and the size limit for a new stream.
type Size struct {
	Replicas int
	// MaxBytes and Metadata are set only if the account requires a size limit, since one reserves storage.
	MaxBytes int64
	Metadata map[string]string
}

// Ensure gives the stream, and calls create first if there is none. On a
// cluster it asks for three replicas. A stream that exists is left as it is.
func (l *Link) Ensure(ctx context.Context, name string, create func(context.Context, jetstream.JetStream, Size) error) (*Stream, error) {
	stream, err := l.Stream(ctx, name)
	if !model.HasCode(err, model.TargetNotFound) {
		return stream, err
	}
	session, account, err := l.account(ctx)
	if err != nil {
		return nil, err
	}
	try := func(replicas int) error {
		return session.request(ctx, session.api("STREAM.CREATE."+name), func(ctx context.Context) error {
			return create(ctx, session.js, roomIn(account, replicas).size())
		})
	}
	if err = try(broker.LikelyReplicas(session.js)); broker.RefusesReplicas(err) {
		err = try(1)
	}
	switch {
	case broker.CodeOf(err) == codeSubjectsOverlap:
		return nil, model.InvalidDefinition.Issue("the stream %s cannot be created, because another stream takes its subjects", name).
			WithHint("Narrow the other stream's subjects, or choose another name.").Fatal()
	case err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return nil, session.explain(ctx, err)
	}
	return l.Stream(ctx, name)
}

// A room holds an account's limits and current usage for streams with a given number of replicas.
type room struct {
	jetstream.Tier
	replicas int
	// charge is how many times each byte of a stream counts against the account's limit.
	charge int64
}

func roomIn(account *jetstream.AccountInfo, replicas int) room {
	tier, ok := broker.TierOf(account, replicas)
	if !ok && replicas > 1 {
		return roomIn(account, 1)
	}
	if len(account.Tiers) > 0 {
		return room{tier, replicas, 1}
	}
	return room{tier, replicas, int64(replicas)}
}

// free is how many more bytes a stream can reserve.
func (r room) free() int64 {
	if r.Limits.MaxStore < 0 {
		return math.MaxInt64 / 2
	}
	return max(r.Limits.MaxStore-int64(max(r.ReservedStore, r.Store)), 0) / r.charge
}

// size returns the Size of a new stream. Its limit takes at most half of the account's free storage, to leave room for other streams.
func (r room) size() Size {
	size := Size{Replicas: r.replicas}
	if r.Limits.MaxBytesRequired {
		size.MaxBytes = max(broker.WithinTier(r.Tier, min(firstSize, r.free()/2)), 1)
		size.Metadata = map[string]string{sizeMark: strconv.FormatInt(size.MaxBytes, 10)}
	}
	return size
}

// forStream returns an issue for each account limit that prevents creating one more stream.
func (r room) forStream(name string) (issues []model.Issue) {
	if most := r.Limits.MaxStreams; most > 0 && r.Streams >= most {
		issues = append(issues, model.TargetUnavailable.
			Issue("the stream %s cannot be created: the NATS account has %d streams, and may have %d", name, r.Streams, most).WithHint(streamsHint))
	}
	if r.free() == 0 {
		issues = append(issues, model.TargetUnavailable.
			Issue("the stream %s cannot be created: the NATS account's %d bytes on disk are used or reserved", name, r.Limits.MaxStore).
			WithHint(storageHint))
	}
	return issues
}

// grows reports whether Rootstream may raise a stream's size limit. It may only raise a limit that it set itself.
func grows(config jetstream.StreamConfig) bool {
	return config.Metadata[sizeMark] == strconv.FormatInt(config.MaxBytes, 10)
}

// grow doubles the size limit of a stream that was found full at that limit, as far as the account allows.
func (s *Stream) grow(ctx context.Context, fullAt int64) error {
	s.growing.Lock()
	defer s.growing.Unlock()
	if s.maxBytes.Load() > fullAt {
		return nil
	}
	_, account, err := s.link.account(ctx)
	if err != nil {
		return err
	}
	// JetStream has no conditional update, so a slow process may lower a limit that another has raised since.
	// That loses nothing: the stream keeps what exceeds its limit, and the next write raises it again.
	// The short deadline makes it unlikely that the update overwrites somebody else's edit of the rest of the configuration.
	const fresh = 5 * time.Second
	prompt, cancel := context.WithTimeout(ctx, fresh)
	defer cancel()
	info, err := s.info(prompt)
	if err != nil {
		return err
	}
	config := info.Config
	s.maxBytes.Store(config.MaxBytes)
	limitRemoved := config.MaxBytes <= 0 && fullAt > 0
	if config.MaxBytes > fullAt || limitRemoved {
		return nil
	}
	full := model.TargetUnavailable.Issue("the stream %s is full at %d bytes", config.Name, config.MaxBytes)
	if !grows(config) {
		return full.WithHint("Raise its limit with `nats stream edit %s --max-bytes SIZE`. Rootstream keeps trying.", config.Name).Transient()
	}
	room := roomIn(account, config.Replicas)
	larger := broker.WithinTier(room.Tier, config.MaxBytes+min(config.MaxBytes, room.free()))
	if larger <= config.MaxBytes {
		return full.WithHint("Raise the account's JetStream storage (max_file) or its limit for one stream (disk_max_stream_bytes).").Transient()
	}
	config.MaxBytes = larger
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[sizeMark] = strconv.FormatInt(larger, 10)
	if err := s.Reconfigure(prompt, config); err != nil {
		return err
	}
	s.maxBytes.Store(larger)
	return nil
}

// Reconfigure gives the stream another configuration. Config stays as it was at the lookup.
func (s *Stream) Reconfigure(ctx context.Context, config jetstream.StreamConfig) error {
	session, err := s.link.Connect(ctx)
	if err != nil {
		return err
	}
	return session.explain(ctx, session.request(ctx, session.api("STREAM.UPDATE."+config.Name), func(ctx context.Context) error {
		_, err := session.js.UpdateStream(ctx, config)
		return err
	}))
}
