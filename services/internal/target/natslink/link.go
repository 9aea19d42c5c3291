// Package natslink is what the targets on NATS share: the connection, reads
// from a stream's leader, conditional publishing, and the meaning of errors.
package natslink

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/broker"
)

const (
	dialTimeout    = 5 * time.Second
	requestTimeout = 20 * time.Second
)

// A Link reaches one NATS server or cluster, and connects when it is first used.
type Link struct {
	settings model.Target
	reader   reader

	mu      sync.Mutex
	session *Session
	closed  bool
	// acks has an entry for each stream, by its name.
	acks map[string]*acks
}

// New checks the settings and returns a link. If the URL is empty, the link uses the connection own, and never closes it.
func New(own *nats.Conn, settings model.Target) (*Link, error) {
	if err := checkSettings(settings); err != nil {
		return nil, err
	}
	link := &Link{settings: settings, reader: reader{room: semaphore.NewWeighted(linkReadBytes)}, acks: map[string]*acks{}}
	if settings.URL != "" {
		return link, nil
	}
	if own == nil {
		return nil, model.ConnectionInvalid.Issue("the target needs the url of a NATS server").Fatal()
	}
	return link, link.adopt(own, "")
}

func (l *Link) adopt(conn *nats.Conn, token string) error {
	js, err := broker.JetStreamOf(conn, l.settings.Domain, requestTimeout)
	if err != nil {
		return err
	}
	l.session = &Session{
		js: js, options: conn.Opts, borrowed: l.settings.URL == "", credentialsFile: l.settings.CredentialsFile, token: token,
	}
	return nil
}

// Connect gives the session, and dials if there is none or it is closed.
func (l *Link) Connect(ctx context.Context) (*Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.closed:
		return nil, errors.New("the target is closed")
	case l.session != nil && (l.session.borrowed || !l.session.closed()):
		return l.session, nil
	}
	token, err := userToken(l.settings.CredentialsFile)
	if err != nil {
		return nil, err
	}
	conn, err := dial(l.settings)
	if err != nil {
		return nil, err
	}
	if err := l.adopt(conn, token); err != nil {
		conn.Close()
		return nil, err
	}
	return l.session, nil
}

// KeyPrefix is what must come before the subject of a bucket's key, for a message to reach the link's domain.
func (l *Link) KeyPrefix() string {
	if l.settings.Domain == "" {
		return ""
	}
	return "$JS." + l.settings.Domain + ".API."
}

// Ping connects, and checks that the account has JetStream.
func (l *Link) Ping(ctx context.Context) error {
	session, err := l.Connect(ctx)
	if err != nil {
		return err
	}
	session.closeIfRenewed()
	_, _, err = l.account(ctx)
	if !model.HasCode(err, model.AuthenticationFailed) || model.IsFatal(err) {
		return err
	}
	// A failed request reports only one missing permission. The probe also finds a second.
	if session, err := l.Connect(ctx); err == nil {
		defer session.close() // The session's subscription for replies may have been lost.
		if denials, _ := session.probe(ctx, []string{session.api("INFO")}); len(denials) > 0 {
			return deniedIssue(denials...).Transient()
		}
	}
	return err
}

// account connects, and reads the account's limits and what it uses of them.
func (l *Link) account(ctx context.Context) (session *Session, account *jetstream.AccountInfo, err error) {
	if session, err = l.Connect(ctx); err != nil {
		return nil, nil, err
	}
	err = session.request(ctx, session.api("INFO"), func(ctx context.Context) (err error) {
		account, err = session.js.AccountInfo(ctx)
		return err
	})
	return session, account, session.explain(ctx, err)
}

// Close ends the connections that the link made.
func (l *Link) Close() error {
	l.reader.close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.session != nil {
		l.session.close()
	}
	return nil
}
