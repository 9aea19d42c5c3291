// Package couchbase is a stand-in for a one-node Couchbase Server, for tests.
//
// It speaks the binary data protocol, the management API for scopes and
// collections, and the few SQL++ statements that list ids, as Couchbase
// documents them. What it does not implement is an error. It keeps everything in
// memory and listens on loopback only. It shows how a client behaves, and
// nothing about a real server's behaviour or speed.
package couchbase

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Config shapes a server. The zero value is a current server without TLS.
type Config struct {
	// Port is the data port. Zero means a free one; the HTTP port always is.
	Port int
	// TLS makes every port require TLS, under the authority that CA gives.
	TLS bool
	// VBuckets is how many partitions a bucket has. Zero means 64.
	VBuckets int
	// NoRangeScan imitates a server before 7.6.
	NoRangeScan bool
	// NoQuery imitates a cluster without the query service.
	NoQuery bool
	// PersistDelay is how long a new document takes to reach the disk, and so
	// to show in a range scan.
	PersistDelay time.Duration
}

// A Server is one node. Its methods may be called at once.
type Server struct {
	config             Config
	tls                *tls.Config
	ca                 []byte
	dataPort, httpPort int

	// lifecycle orders Stop and Restart.
	lifecycle sync.Mutex
	running   *run

	mu       sync.Mutex
	revision int
	lastCAS  uint64
	buckets  map[string]*bucket
	users    map[string]*user
	sessions map[*session]struct{}
	scans    map[scanID]*scan
	faults   []*Fault
	late     []func()
	latency  time.Duration
	inFlight int
	counts   Counts
}

// A run is the time from a start to a stop.
type run struct {
	data    net.Listener
	web     *http.Server
	stopped chan struct{}
	work    sync.WaitGroup
}

// Start starts a server that has no bucket and no user.
func Start(config Config) (*Server, error) {
	config.VBuckets = cmp.Or(config.VBuckets, 64)
	s := &Server{
		config: config, dataPort: config.Port, revision: 1,
		buckets: map[string]*bucket{}, users: map[string]*user{},
		sessions: map[*session]struct{}{}, scans: map[scanID]*scan{},
	}
	if config.TLS {
		var err error
		if s.tls, s.ca, err = newCertificates(); err != nil {
			return nil, err
		}
	}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// URL is the connection string.
func (s *Server) URL() string {
	scheme := "couchbase"
	if s.config.TLS {
		scheme = "couchbases"
	}
	return fmt.Sprintf("%s://127.0.0.1:%d", scheme, s.dataPort)
}

// HTTPURL is where the management API and the query service answer.
func (s *Server) HTTPURL() string {
	scheme := "http"
	if s.config.TLS {
		scheme = "https"
	}
	return fmt.Sprintf("%s://127.0.0.1:%d", scheme, s.httpPort)
}

// CA is the PEM certificate that a client must trust. It is nil without TLS.
func (s *Server) CA() []byte { return s.ca }

func (s *Server) listen(port *int) (net.Listener, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return nil, err
	}
	if *port == 0 {
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
	}
	return listener, nil
}

// Restart brings a stopped server back on the same ports, with its data.
func (s *Server) Restart() error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.running != nil {
		return nil
	}
	data, err := s.listen(&s.dataPort)
	if err != nil {
		return err
	}
	web, err := s.listen(&s.httpPort)
	if err != nil {
		data.Close()
		return err
	}
	r := &run{data: data, stopped: make(chan struct{}), web: &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}}
	// Serve only ever ends with the error that Stop causes.
	r.work.Go(func() { _ = r.web.Serve(web) })
	r.work.Go(func() { s.accept(r) })
	s.running = r
	return nil
}

func (s *Server) accept(r *run) {
	defer s.Disconnect()
	for {
		conn, err := r.data.Accept()
		if err != nil {
			return
		}
		c := newSession(s, r, conn)
		s.mu.Lock()
		s.sessions[c] = struct{}{}
		s.counts.Connections++
		s.mu.Unlock()
		r.work.Go(c.serve)
	}
}

// Stop closes the ports and every connection. The data stays.
func (s *Server) Stop() {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if r := s.running; r != nil {
		close(r.stopped)
		r.data.Close()
		r.web.Close()
		r.work.Wait()
		s.running = nil
	}
}

// Disconnect closes every data connection, and goes on listening.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.sessions {
		c.hangUp()
	}
}
