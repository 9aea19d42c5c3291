// Package embedded runs a NATS server inside this process. It checks and repairs the server's store before opening
// it, and restarts the server after a write has failed.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/storedir"
)

// Options configure a NATS server inside this process.
type Options struct {
	// Dir holds the store. Only one server at a time can use it.
	Dir string
	// Listen is a host and a port. Port 0 picks a free one.
	Listen string
	// Token is what every client must present.
	Token string
	Log   zerolog.Logger
}

// A Server is a running NATS server that syncs every write before it acknowledges it.
// It checks its store before it opens it, and opens it again after a write has failed.
type Server struct {
	dir      string
	options  *server.Options
	log      zerolog.Logger
	lock     *flock.Flock
	manifest *storedir.Manifest

	server  atomic.Pointer[server.Server]
	failure atomic.Pointer[error]
	refused chan error

	stopMonitor context.CancelFunc
	monitoring  sync.WaitGroup
}

// Start returns once the server takes connections.
func Start(o Options) (*Server, error) {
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
	log := o.Log.With().Str("service", "nats").Logger()
	s := &Server{dir: o.Dir, options: options, log: log, lock: lock, refused: make(chan error, 1)}
	if s.manifest, err = storedir.OpenManifest(o.Dir, tracksKeys); err != nil {
		return nil, errors.Join(fmt.Errorf("read the data directory: %w", err), lock.Unlock())
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.manifest.Close(), lock.Unlock())
	}
	var ctx context.Context
	ctx, s.stopMonitor = context.WithCancel(context.Background())
	s.monitoring.Go(func() { s.monitor(ctx) })
	return s, nil
}

// start repairs the store and starts the server. A restart listens on the same port.
func (s *Server) start() error {
	if err := s.repair(); err != nil {
		return err
	}
	running, err := server.NewServer(s.options.Clone())
	if err != nil {
		return fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	log := &serverLog{log: s.log, fatal: make(chan string, 1), fail: s.fail}
	running.SetLoggerV2(log, false, false, false)
	s.failure.Store(nil)
	running.Start() // returns when the store is loaded, however long that takes
	for ready := false; ; ready = running.ReadyForConnections(100 * time.Millisecond) {
		select {
		case reason := <-log.fatal:
			running.Shutdown()
			running.WaitForShutdown()
			return fmt.Errorf("start the embedded NATS server: %s; check --nats-listen and --data-dir", reason)
		default:
		}
		if address, listens := running.Addr().(*net.TCPAddr); ready && listens {
			s.options.Port = address.Port
			s.server.Store(running)
			return nil
		}
	}
}

func (s *Server) stop() {
	running := s.server.Load()
	running.Shutdown()
	running.WaitForShutdown()
}

func (o Options) serverOptions() (*server.Options, error) {
	if o.Token == "" {
		return nil, errors.New("the embedded NATS server needs a token")
	}
	host, portText, err := net.SplitHostPort(o.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is not an address to listen on; write it as 127.0.0.1:4222", o.Listen)
	}
	options := &server.Options{
		ServerName:    broker.EmbeddedServerName,
		Host:          host,
		Port:          int(port),
		Authorization: o.Token,
		MaxPayload:    8 << 20,
		NoSigs:        true,
		JetStream:     true,
		StoreDir:      o.Dir,
		SyncAlways:    true,
		// Each stream reserves its byte limit, though a healthy one is nearly empty. Without this setting, the free disk
		// space would limit the number of entities.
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
func (s *Server) URL() string { return s.server.Load().ClientURL() }

// Connect returns an in-process connection, which uses no socket.
func (s *Server) Connect() (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(s), nats.Token(s.options.Authorization), nats.Name("rootstream"),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1),
		broker.ShortInboxes, nats.Timeout(30*time.Second))
}

// InProcessConn dials whichever server is running now, so that a connection can reconnect after a restart.
func (s *Server) InProcessConn() (net.Conn, error) {
	running := s.server.Load()
	if !running.Running() {
		return nil, nats.ErrNoServers
	}
	return running.InProcessConn()
}

// Close stops the server and frees its store. Close its connections first.
func (s *Server) Close() error {
	s.stopMonitor()
	s.monitoring.Wait()
	s.refreshManifest()
	s.stop()
	return errors.Join(s.manifest.Close(), s.lock.Unlock())
}
