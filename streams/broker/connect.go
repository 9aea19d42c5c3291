package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/streams/timing"
)

// ShortInboxes is an option for every connection that a Client uses. Without it, the client library allocates half a
// megabyte for each pull of one message.
var ShortInboxes = nats.SyncQueueLen(256)

// ConnectOptions name an external NATS server or cluster.
type ConnectOptions struct {
	// URL may list several servers, with commas between them.
	URL   string
	Token string
	// CredentialsFile, CAFile, CertFile and KeyFile are paths, each optional.
	CredentialsFile   string
	CAFile            string
	CertFile, KeyFile string
	Log               zerolog.Logger
}

// Connect waits until the server answers or ctx ends, since services often
// start before it does. Afterwards the connection reconnects for ever.
func Connect(ctx context.Context, o ConnectOptions) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("rootstream"),
		nats.MaxReconnects(-1),
		ShortInboxes,
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.Timeout(5 * time.Second),
		nats.PingInterval(10 * time.Second),
		// Without this a publish that was given up could still be sent much later.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(c *nats.Conn, err error) {
			if !c.IsClosed() {
				o.Log.Warn().Err(err).Msg("lost the connection to NATS")
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { o.Log.Info().Msg("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			o.Log.Warn().Err(err).Msg("NATS reported an error")
		}),
	}
	if o.Token != "" {
		options = append(options, nats.Token(o.Token))
	}
	if o.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(o.CredentialsFile))
	}
	if o.CAFile != "" {
		options = append(options, nats.RootCAs(o.CAFile))
	}
	if o.CertFile != "" || o.KeyFile != "" {
		options = append(options, nats.ClientCert(o.CertFile, o.KeyFile))
	}
	for warned := false; ; warned = true {
		conn, err := nats.Connect(o.URL, options...)
		_, malformed := errors.AsType[*url.Error](err)
		switch {
		case err == nil:
			return conn, nil
		case malformed: // its text repeats the URL, which may hold a password
			return nil, errors.New("--nats is not a URL; write it as nats://host:4222")
		case errors.Is(err, nats.ErrAuthorization) || strings.Contains(strings.ToLower(err.Error()), nats.AUTHORIZATION_ERR):
			return nil, errors.New("NATS refused the credentials; check ROOTSTREAM_NATS_TOKEN or the credentials file")
		case !unreachable(err):
			return nil, fmt.Errorf("connect to NATS: %w", err)
		case !warned:
			o.Log.Warn().Err(err).Msg("waiting for NATS")
		}
		if err := timing.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Exchange bounds a request by a timeout, and by the life of the connection that
// it goes out on. The client library would wait out the whole timeout for a reply
// that was lost with the connection, even when it has long reconnected.
func Exchange(ctx context.Context, conn *nats.Conn, timeout time.Duration) (context.Context, context.CancelFunc) {
	const checkEvery = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	reconnects := conn.Stats().Reconnects
	// Nearly every request ends before the first check, and so needs no goroutine.
	watch := time.AfterFunc(checkEvery, func() {
		defer cancel()
		for conn.IsConnected() && conn.Stats().Reconnects == reconnects {
			if timing.Sleep(ctx, checkEvery) != nil {
				return
			}
		}
	})
	return ctx, func() { watch.Stop(); cancel() }
}

// unreachable reports whether err says only that no server answered.
func unreachable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout) || errors.Is(err, io.EOF)
}
