// Package server puts one process together: NATS, the store, the services that
// it was asked to run, and its HTTP listener.
package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/assembler"
	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/access"
	"github.com/rootstream/rootstream/services/control/console"
	"github.com/rootstream/rootstream/services/control/rest"
	"github.com/rootstream/rootstream/services/deriver"
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/logtail"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/rootstream/datadir"
	"github.com/rootstream/rootstream/services/writer"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/embedded"
)

const controlService = "control"

// Services lists every service that a process can run.
var Services = []string{"capture", "deriver", "assembler", "writer", controlService}

var workers = map[string]func(context.Context, *supervise.Env) error{
	"capture":   capture.Run,
	"deriver":   deriver.Run,
	"assembler": assembler.Run,
	"writer":    writer.Run,
}

// Config is a process's settings.
type Config struct {
	Services []string
	Listen   string
	TLS      TLS
	// NATS names an external server. Without its URL, one is embedded at NATSListen.
	NATS       broker.ConnectOptions
	NATSListen string
	Bus        streams.Options
	Workers    int

	// DataDir supplies Token, SecretKey and NATS.Token where they are empty. It does so only if the process embeds NATS,
	// or connects to the NATS server that another process embeds in this directory.
	DataDir   datadir.Dir
	Token     string
	SecretKey string

	Connectors *connector.Registry
	Version    string
	Log        zerolog.Logger
	// LogTail holds the last lines of the log, for support bundles. The caller must make Log write to it. It may be nil.
	LogTail *logtail.Tail
}

// Running is how to reach a process that is ready.
type Running struct {
	URL, Token string
	// NATSURL is empty unless the server is embedded.
	NATSURL, NATSToken string
}

// Run serves until ctx ends or a service fails, and then stops everything in
// order. It calls ready, if that is not nil, once requests are answered.
func Run(ctx context.Context, config Config, ready func(Running)) error {
	if err := config.Connectors.Check(); err != nil {
		return err
	}
	p := &process{Config: config, registry: prometheus.NewRegistry()}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	life, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p.fail = fail

	err := p.start(life)
	if err == nil {
		event := p.Log.Info().Str("version", p.Version).Strs("services", p.Services).Str("url", p.running.URL)
		if p.running.NATSURL != "" {
			event = event.Str("nats", p.running.NATSURL)
		}
		event.Msg("ready")
		if ready != nil {
			ready(p.running)
		}
		<-life.Done()
		p.Log.Info().Msg("stopping")
	}
	if ctx.Err() != nil {
		err = nil // the stop was requested, so an interrupted start is no error
	} else if life.Err() != nil {
		err = context.Cause(life)
	}
	fail(nil)
	for _, undo := range slices.Backward(p.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

type process struct {
	Config
	registry *prometheus.Registry
	running  Running
	fail     func(error)
	// undo holds the steps of stopping, in the order of starting. They are run in reverse.
	undo []func() error
}

func (p *process) onStop(undo func() error) { p.undo = append(p.undo, undo) }

func (p *process) runs(service string) bool { return slices.Contains(p.Services, service) }

func (p *process) start(ctx context.Context) error {
	ownsDataDir, err := p.findSecrets()
	if err != nil {
		return err
	}
	// The listener comes first, so that probes are answered while NATS is awaited.
	frontend, err := listen(ctx, p.Listen, p.TLS, p.registry, p.Log, p.fail)
	if err != nil {
		return err
	}
	p.onStop(frontend.close)
	p.running.URL, p.running.Token = frontend.url, p.Token

	conn, err := p.connect(ctx)
	if err != nil {
		return err
	}
	if p.LogTail != nil {
		if err := p.LogTail.Offer(conn); err != nil {
			return err
		}
	}
	env, err := p.environment(ctx, conn)
	if err != nil {
		return err
	}
	p.startWorkers(ctx, env)

	api := withoutControl
	if p.runs(controlService) {
		log := p.Log.With().Str("service", controlService).Logger()
		operations := control.New(control.Config{
			Bus: env.Bus, Store: env.Store, Mirror: env.Mirror,
			Connectors: p.Connectors, Connections: env.Connections, Policies: env.Policies, Log: log,
		})
		directory, err := access.Open(ctx, access.Config{
			Bus: env.Bus, Mirror: env.Mirror, Policy: operations.Policy, ServerToken: p.Token, SecretKey: p.SecretKey, Log: log,
		})
		if err != nil {
			return err
		}
		p.startSchedules(ctx, operations)
		p.registry.MustRegister(operations.Inspect.Gauges(ctx))
		api = console.Before(rest.Handler(operations, rest.Options{Access: directory, Version: p.Version, Log: log}))
	}
	frontend.open(api, func() error { return readiness(env.Bus) })
	p.onStop(frontend.close) // close it again here, so that requests end before the parts that they use
	if ownsDataDir && p.runs(controlService) {
		return p.announce(datadir.URL, frontend.url)
	}
	return nil
}

// readiness returns the reason why a started process cannot work, or nil if it can.
func readiness(bus *streams.Bus) error {
	if err := bus.Unwritable(); err != nil {
		return err
	}
	if !bus.Conn().IsConnected() {
		return errNoNATS
	}
	return nil
}

func (p *process) announce(entry datadir.Entry, address string) error {
	p.onStop(func() error { return p.DataDir.Withdraw(entry, address) })
	return p.DataDir.Write(entry, address)
}

func (p *process) connect(ctx context.Context) (conn *nats.Conn, err error) {
	if p.NATS.URL != "" {
		p.NATS.Log = p.Log
		conn, err = broker.Connect(ctx, p.NATS)
	} else {
		conn, err = p.embed(ctx)
	}
	if err != nil {
		return nil, err
	}
	p.onStop(func() error {
		_ = conn.FlushTimeout(2 * time.Second) // if an acknowledgement is lost, its work is done again
		conn.Close()
		return nil
	})
	return conn, nil
}

func (p *process) embed(ctx context.Context) (*nats.Conn, error) {
	dir, err := p.DataDir.Path()
	if err != nil {
		return nil, err
	}
	natsServer, err := embedded.Start(embedded.Options{Dir: dir, Listen: p.NATSListen, Token: p.NATS.Token, Log: p.Log})
	if err != nil {
		return nil, err
	}
	p.onStop(natsServer.Close)
	p.Bus.Embedded = natsServer
	go func() {
		select {
		case err := <-natsServer.Refused():
			p.fail(err)
		case <-ctx.Done():
		}
	}()
	p.running.NATSURL, p.running.NATSToken = natsServer.URL(), p.NATS.Token
	if err := p.announce(datadir.NATSURL, natsServer.URL()); err != nil {
		return nil, err
	}
	return natsServer.Connect()
}

func (p *process) environment(ctx context.Context, conn *nats.Conn) (env *supervise.Env, err error) {
	env = &supervise.Env{Metrics: supervise.NewMetrics(p.registry), Log: p.Log, Workers: p.Workers}
	if env.Bus, err = streams.New(ctx, conn, p.Bus); err != nil {
		return env, err
	}
	if env.Bus.MayLoseWrites() && p.runs("capture") {
		p.Log.Warn().Str("hint", "Give NATS sync_interval: always, and then use --nats-syncs.").
			Msg("NATS is not known to sync each write, so each entity is rebuilt after it restarts")
	}
	if env.Store, err = store.Open(ctx, env.Bus, p.SecretKey, p.Connectors); err != nil {
		return env, err
	}
	if env.Policies, err = access.OpenPolicies(ctx, env.Bus); err != nil {
		return env, err
	}
	host := connector.Host{NATS: conn, Domain: p.Bus.Domain}
	env.Connections = supervise.NewConnections(p.Connectors.OpenSource, p.Connectors.TargetOpener(host))
	p.onStop(env.Connections.Close)
	env.Mirror = env.Store.NewMirror()
	// The mirror outlives ctx, since services that are stopping may still wait on it.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	var mirror sync.WaitGroup
	mirror.Go(func() { p.watch(following, "follow the configuration", env.Mirror.Run(following)) })
	p.onStop(func() error { stop(); mirror.Wait(); return nil })
	return env, env.Mirror.Sync(ctx)
}

func (p *process) startWorkers(ctx context.Context, env *supervise.Env) {
	var running sync.WaitGroup
	for name, run := range workers {
		if p.runs(name) {
			running.Go(func() { p.watch(ctx, name, run(ctx, env)) })
		}
	}
	if len(p.Services) == 1 && p.runs(controlService) {
		running.Go(func() { followConnections(ctx, env) })
	}
	p.onStop(func() error { running.Wait(); return nil })
}

func (p *process) startSchedules(ctx context.Context, operations *control.Control) {
	var running sync.WaitGroup
	running.Go(func() { operations.Schedule.Run(ctx) })
	p.onStop(func() error { running.Wait(); return nil })
}

// followConnections closes the connections that pipelines no longer use. It is needed only in a process that runs
// control alone, since the other services do this themselves.
func followConnections(ctx context.Context, env *supervise.Env) {
	for {
		changed := env.Mirror.Changed()
		env.Connections.Follow(env.Mirror.Pipelines())
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// watch fails the process if one of its parts has returned before it was told to stop.
func (p *process) watch(ctx context.Context, part string, err error) {
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = errors.New("it ended by itself")
	}
	p.fail(fmt.Errorf("%s: %w", part, err))
}
