package natslink

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/broker"
)

const (
	// headerRoom is kept free in every message for its headers.
	headerRoom = 512
	// writeBytes bounds the data that one entity publishes at once. A stream drops what is past 128 MiB in its queue.
	writeBytes = 16 << 20
)

// A Stream is a JetStream stream that existed when it was looked up. Its
// methods fail with model.TargetNotFound once it is gone.
type Stream struct {
	// Config is as it was at the lookup.
	Config jetstream.StreamConfig
	link   *Link
	group  group
	acks   *acks
	reads  *pacer
	writes *semaphore.Weighted

	growing sync.Mutex
	// maxBytes is the size limit as it was last seen.
	maxBytes atomic.Int64
}

// A Message is a stored message. The zero value stands for none.
type Message struct {
	Sequence uint64
	Subject  string
	Time     time.Time
	Header   nats.Header
	Data     []byte
}

// Stream looks a stream up, and fails with model.TargetNotFound if there is none.
func (l *Link) Stream(ctx context.Context, name string) (*Stream, error) {
	stream := &Stream{Config: jetstream.StreamConfig{Name: name}, link: l, writes: semaphore.NewWeighted(writeBytes)}
	info, err := stream.info(ctx)
	if err != nil {
		return nil, err
	}
	stream.Config = info.Config
	stream.acks = l.acksOf(info.Config)
	stream.maxBytes.Store(info.Config.MaxBytes)
	stream.reads = newPacer(replySize(min(int64(stream.MaxBody()), int64(info.State.Bytes))))
	return stream, nil
}

func (s *Stream) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	session, err := s.link.Connect(ctx)
	if err != nil {
		return nil, err
	}
	var stream jetstream.Stream
	err = session.request(ctx, session.api("STREAM.INFO."+s.Config.Name), func(ctx context.Context) (err error) {
		stream, err = session.js.Stream(ctx, s.Config.Name)
		return err
	})
	if err != nil {
		return nil, s.explain(ctx, session, err)
	}
	return stream.CachedInfo(), nil
}

func (s *Stream) explain(ctx context.Context, session *Session, err error) error {
	if broker.CodeOf(err) == jetstream.JSErrCodeStreamNotFound {
		return model.TargetNotFound.Issue("NATS has no stream %s", s.Config.Name).
			WithHint("Run `rootstream start --snapshot`, which creates and fills it.").Fatal()
	}
	return session.explain(ctx, err)
}

// MaxBody is the most data that one message may carry.
func (s *Stream) MaxBody() int {
	s.link.mu.Lock()
	limit := int(s.link.session.js.Conn().MaxPayload())
	s.link.mu.Unlock()
	if own := int(s.Config.MaxMsgSize); own > 0 {
		limit = min(limit, own)
	}
	return limit - min(headerRoom, limit/2)
}

// Last gives the subject's latest message.
func (s *Stream) Last(ctx context.Context, subject string) (Message, error) {
	return s.get(ctx, getRequest{LastOn: subject})
}

// At gives the message that has the sequence.
func (s *Stream) At(ctx context.Context, sequence uint64) (Message, error) {
	return s.get(ctx, getRequest{Sequence: sequence})
}

// Next gives the subject's first message from a sequence on.
func (s *Stream) Next(ctx context.Context, subject string, from uint64) (Message, error) {
	return s.get(ctx, getRequest{Sequence: from, NextOn: subject})
}

// NextSince gives the subject's first message from a time on. A server before 2.11 ignores the time.
func (s *Stream) NextSince(ctx context.Context, subject string, from time.Time) (Message, error) {
	return s.get(ctx, getRequest{Since: from, NextOn: subject})
}

type getRequest struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastOn   string `json:"last_by_subj,omitempty"`
	// NextOn asks for the first message from Sequence on, or from Since on.
	NextOn string    `json:"next_by_subj,omitempty"`
	Since  time.Time `json:"start_time,omitzero"`
}

// get asks the stream's leader. nats.go would use a direct get, which a follower or a mirror may answer with stale data.
func (s *Stream) get(ctx context.Context, request getRequest) (Message, error) {
	session, err := s.link.Connect(ctx)
	if err != nil {
		return Message{}, err
	}
	question, err := json.Marshal(request)
	if err != nil {
		return Message{}, err
	}
	reply, err := s.read(ctx, session, session.api("STREAM.MSG.GET."+s.Config.Name), question)
	if err != nil {
		return Message{}, session.explain(ctx, err)
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Sequence uint64    `json:"seq"`
			Subject  string    `json:"subject"`
			Time     time.Time `json:"time"`
			Header   []byte    `json:"hdrs"`
			Data     []byte    `json:"data"`
		} `json:"message"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return Message{}, session.explain(ctx, jetstream.ErrInvalidJetStreamResponse)
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return Message{}, nil
	case answer.Error != nil:
		return Message{}, s.explain(ctx, session, answer.Error)
	}
	stored := answer.Message
	message := Message{Sequence: stored.Sequence, Subject: stored.Subject, Time: stored.Time, Data: stored.Data}
	if len(stored.Header) > 0 {
		message.Header, err = nats.DecodeHeadersMsg(stored.Header)
	}
	return message, session.explain(ctx, err)
}

func expect(message *nats.Msg, after uint64) {
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
}

// Append stores the message and gives its sequence. after is the sequence that the subject's last message must have,
// or 0 if the subject must be empty. If that does not hold, Append fails with ErrOvertaken.
func (s *Stream) Append(ctx context.Context, message *nats.Msg, after uint64) (uint64, error) {
	session, err := s.link.Connect(ctx)
	if err != nil {
		return 0, err
	}
	expect(message, after)
	size := min(int64(len(message.Data)), writeBytes)
	if err := s.writes.Acquire(ctx, size); err != nil {
		return 0, err
	}
	defer s.writes.Release(size)
	s.reads.saw(replySize(size))
	var ack *jetstream.PubAck
	before := s.acks.read()
	for {
		limit := s.maxBytes.Load()
		err = session.request(ctx, message.Subject, func(ctx context.Context) (err error) {
			ack, err = session.js.PublishMsg(ctx, message)
			return err
		})
		if !pastMaxBytes(err) {
			break
		}
		if err := s.grow(ctx, limit); err != nil {
			return 0, err
		}
	}
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, gone := s.info(ctx); model.IsFatal(gone) {
			return 0, gone
		}
	}
	if err != nil {
		return 0, session.explainPublish(ctx, err)
	}
	s.acks.saw(before, ack.Sequence, 1)
	return ack.Sequence, nil
}
