// Package logtail keeps the end of each process's log, and collects those of
// all processes over NATS for the support bundle.
package logtail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxBytes is how much of a log is kept. It fits the smallest usual max_payload.
	maxBytes = 512 << 10
	subject  = "rootstream.logs"
	// silence ends a collection, since nobody knows how many processes there are.
	silence = time.Second
)

// A Tail is the last whole lines written to it. The zero value is ready for use.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

// Write takes whole lines.
func (t *Tail) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, lines...); len(t.text) > maxBytes {
		_, kept, _ := bytes.Cut(t.text[len(t.text)-maxBytes/2:], []byte("\n"))
		t.text = bytes.Clone(kept)
	}
	return len(lines), nil
}

// Offer answers Collect for as long as the connection lasts.
func (t *Tail) Offer(conn *nats.Conn) error {
	_, err := conn.Subscribe(subject, func(request *nats.Msg) {
		t.mu.Lock()
		defer t.mu.Unlock()
		_ = request.Respond(t.text) // the bundle then lacks this log
	})
	return err
}

// Collect gives the tail of every process that answers promptly.
func Collect(ctx context.Context, conn *nats.Conn) ([][]byte, error) {
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, fmt.Errorf("collect the logs: %w", err)
	}
	defer func() { _ = answers.Unsubscribe() }()
	var tails [][]byte
	for err = conn.PublishRequest(subject, answers.Subject, nil); err == nil && ctx.Err() == nil; {
		var answer *nats.Msg
		if answer, err = answers.NextMsg(silence); err == nil {
			tails = append(tails, answer.Data)
		}
	}
	if err == nil || errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
		return tails, ctx.Err()
	}
	return nil, fmt.Errorf("collect the logs: %w", err)
}
