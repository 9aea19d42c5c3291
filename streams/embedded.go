package streams

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// EmbeddedOptions configure a NATS server inside this process.
type EmbeddedOptions struct {
	// Dir holds the store. One server at a time can have it.
	Dir string
	// Listen is a host and a port. Port 0 picks a free one.
	Listen string
	// Token is what every client must present.
	Token string
	Log   zerolog.Logger
}

// Embedded is a running NATS server that syncs every write before it acknowledges it.
type Embedded struct {
	server *server.Server
	lock   *flock.Flock
	token  string
}

// StartEmbedded returns once the server takes connections.
func StartEmbedded(o EmbeddedOptions) (*Embedded, error) {
	options, err := o.serverOptions()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	// NATS takes no lock itself, and two servers on one store corrupt it.
	lock := flock.New(filepath.Join(o.Dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another rootstream is using %s; stop it, join it with --nats, or choose another --data-dir", o.Dir)
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("set up the embedded NATS server: %w", err), lock.Unlock())
	}
	log := &serverLog{log: o.Log.With().Str("service", "nats").Logger(), fatal: make(chan string, 1)}
	s.SetLoggerV2(log, false, false, false)
	e := &Embedded{server: s, lock: lock, token: o.Token}
	s.Start() // returns when the store is loaded, however long that takes
	for ready := false; ; ready = s.ReadyForConnections(100 * time.Millisecond) {
		select {
		case reason := <-log.fatal:
			return nil, errors.Join(fmt.Errorf("start the embedded NATS server: %s; check --nats-listen and --data-dir", reason), e.Close())
		default:
		}
		if ready {
			return e, nil
		}
	}
}

func (o EmbeddedOptions) serverOptions() (*server.Options, error) {
	if o.Token == "" {
		return nil, errors.New("the embedded NATS server needs a token")
	}
	host, portText, err := net.SplitHostPort(o.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is no address to listen on; write it as 127.0.0.1:4222", o.Listen)
	}
	options := &server.Options{
		ServerName:    "rootstream",
		Host:          host,
		Port:          int(port),
		Authorization: o.Token,
		MaxPayload:    8 << 20,
		NoSigs:        true,
		JetStream:     true,
		StoreDir:      o.Dir,
		SyncAlways:    true,
		// Each stream reserves its byte limit, though a healthy one is nearly
		// empty. Without this the number of entities would hang on free disk.
		JetStreamMaxStore:      math.MaxInt64 / 2,
		JetStreamMaxMemory:     1 << 30,
		DisableJetStreamBanner: true,
	}
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	return options, nil
}

// URL is where other processes connect. It does not hold the token.
func (e *Embedded) URL() string { return e.server.ClientURL() }

// Connect gives a connection that needs no socket.
func (e *Embedded) Connect() (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(e.server), nats.Token(e.token), nats.Name("rootstream"),
		nats.MaxReconnects(-1), shortInboxes, nats.Timeout(30*time.Second))
}

// Close stops the server and frees its store. Close its connections first.
func (e *Embedded) Close() error {
	e.server.Shutdown()
	e.server.WaitForShutdown()
	return e.lock.Unlock()
}

// serverLog passes the server's warnings on. The stock logger would exit the
// process on a fatal error.
type serverLog struct {
	log   zerolog.Logger
	fatal chan string
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error().Msgf(format, v...) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.log.Error().Msgf(format, v...)
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
	}
}
