// Package natslink is what the targets on NATS share: the connection, reads
// from a stream's leader, conditional publishing, and the meaning of errors.
package natslink

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
)

const (
	dialTimeout    = 5 * time.Second
	requestTimeout = 20 * time.Second
)

// A Link reaches one NATS server or cluster, and connects when it is first used.
type Link struct {
	settings model.Target

	mu      sync.Mutex
	session *Session
	closed  bool
}

// A Session is a link that has connected. It reconnects by itself.
type Session struct {
	js jetstream.JetStream
}

// exchange bounds one request.
func (s *Session) exchange(ctx context.Context) (context.Context, context.CancelFunc) {
	return streams.Exchange(ctx, s.js.Conn(), requestTimeout)
}

// New checks the settings. With an empty URL the link uses own, and never closes it.
func New(own *nats.Conn, settings model.Target) (*Link, error) {
	link := &Link{settings: settings}
	if settings.URL != "" {
		return link, checkURL(settings.URL)
	}
	if settings.Username != "" || settings.Password != "" || settings.CAFile != "" {
		return nil, model.ConnectionInvalid.Issue("the target has credentials or a caFile, but no url").
			WithHint("Give the url of the NATS server, or leave all of them out to use Rootstream's own.").Fatal()
	}
	if own == nil {
		return nil, model.ConnectionInvalid.Issue("the target needs the url of a NATS server").Fatal()
	}
	return link, link.adopt(own)
}

func checkURL(list string) error {
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return model.ConnectionInvalid.Issue("the target's url is not that of a NATS server").
				WithHint("Write nats://host:4222 or tls://host:4222, with commas between several servers.").Fatal()
		}
	}
	return nil
}

func (l *Link) adopt(conn *nats.Conn) error {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return err
	}
	l.session = &Session{js}
	return nil
}

// Connect gives the session, and dials if there is none that lives.
func (l *Link) Connect(ctx context.Context) (*Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.closed:
		return nil, errors.New("the target is closed")
	case l.session != nil && (l.settings.URL == "" || !l.session.js.Conn().IsClosed()):
		return l.session, nil
	}
	options := []nats.Option{
		nats.Name("rootstream target"),
		nats.Timeout(dialTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		// A write buffered during an outage would land long after it was given up on.
		nats.ReconnectBufSize(-1),
		// The default handler prints subjects, which hold ids.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	switch {
	case l.settings.Username != "":
		options = append(options, nats.UserInfo(l.settings.Username, l.settings.Password))
	case l.settings.Password != "":
		options = append(options, nats.Token(l.settings.Password))
	}
	if l.settings.CAFile != "" {
		trust := nats.RootCAs(l.settings.CAFile)
		if err := trust(&nats.Options{}); err != nil {
			return nil, model.ConnectionInvalid.Issue("caFile cannot be used: %v", err).Fatal()
		}
		options = append(options, trust)
	}
	conn, err := nats.Connect(l.settings.URL, options...)
	if err != nil {
		return nil, explainDial(err)
	}
	if err := l.adopt(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return l.session, nil
}

// Ping connects, and checks that the account has JetStream.
func (l *Link) Ping(ctx context.Context) error {
	session, err := l.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = session.js.AccountInfo(ctx)
	return session.explain(ctx, err)
}

// Close ends the connection, if the link made it.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.session != nil && l.settings.URL != "" {
		l.session.js.Conn().Close()
	}
	return nil
}
