package natslink

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// A Session is one connection of a link.
type Session struct {
	js jetstream.JetStream
	// options are the options that the connection was made with.
	options nats.Options
	// borrowed is set for Rootstream's own connection, which a link never closes.
	borrowed bool
	// token is the JWT that credentialsFile held when the connection was made.
	credentialsFile, token string
}

// api is the subject of a request to JetStream.
func (s *Session) api(request string) string { return broker.APIPrefix(s.js) + request }

func (s *Session) closed() bool { return s.js.Conn().IsClosed() }

func (s *Session) close() {
	if !s.borrowed {
		s.js.Conn().Close()
	}
}

// closeIfRenewed closes the connection if its credentials file has changed, since the connection still has the old file's permissions.
func (s *Session) closeIfRenewed() {
	if token, err := userToken(s.credentialsFile); err == nil && token != s.token {
		s.close()
	}
}

// another makes a second connection with the same login. It does not reconnect.
func (s *Session) another(purpose string) (*Session, error) {
	o := s.options
	o.Url = s.js.Conn().ConnectedUrl()
	if o.Url == "" {
		return nil, nats.ErrDisconnected
	}
	o.Name = "rootstream " + purpose
	o.AllowReconnect = false
	o.DisconnectedErrCB = nil
	o.ReconnectedCB = nil
	o.ClosedCB = nil
	o.AsyncErrorCB = ignoreErrors
	token, err := userToken(s.credentialsFile)
	if err != nil {
		return nil, err
	}
	conn, err := o.Connect()
	if err != nil {
		return nil, err
	}
	js, err := broker.JetStreamOf(conn, s.js.Options().Domain, requestTimeout)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Session{js: js, credentialsFile: s.credentialsFile, token: token}, nil
}

// ignoreErrors replaces the library's error handler, which prints subjects. A subject can hold a document's id.
func ignoreErrors(*nats.Conn, *nats.Subscription, error) {}

// request calls send, which makes one request to the subject, with a time limit. A request to a forbidden subject gets
// no answer, and the server reports the violation on the connection. So request watches for that report while it waits.
func (s *Session) request(ctx context.Context, subject string, send func(context.Context) error) error {
	const lookEvery = 200 * time.Millisecond
	conn := s.js.Conn()
	before := conn.LastError()
	refusal := func() *denial {
		last := conn.LastError()
		d := denialIn(last)
		fresh := last != before //nolint:errorlint // each report is a value of its own
		if d == nil {
			return nil
		}
		repliesDenied := d.subscribing && !s.borrowed
		if fresh && d.concerns(subject) || repliesDenied {
			return d
		}
		return nil
	}
	bounded, cancel := broker.Exchange(ctx, conn, requestTimeout)
	defer cancel()
	found := make(chan *denial, 1)
	watch := time.AfterFunc(lookEvery, func() {
		for bounded.Err() == nil {
			if d := refusal(); d != nil {
				found <- d
				cancel()
			}
			_ = timing.Sleep(bounded, lookEvery)
		}
	})
	defer watch.Stop()

	err := send(bounded)
	if err == nil || ctx.Err() != nil {
		return err
	}
	select {
	case d := <-found:
		s.closeIfRenewed()
		if d.subscribing {
			s.close() // The server does not bring a subscription back when it is allowed again.
		}
		return d
	default:
	}
	if errors.Is(err, context.DeadlineExceeded) && denialIn(conn.LastError()) != nil {
		s.close() // The last violation may have hidden an earlier one about the subscription for replies.
	}
	return err
}
