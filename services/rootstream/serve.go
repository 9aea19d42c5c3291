package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/internal/logtail"
	"github.com/rootstream/rootstream/services/rootstream/command"
	"github.com/rootstream/rootstream/services/rootstream/server"
	"github.com/rootstream/rootstream/services/rootstream/term"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
)

// serve is the command that runs the services. It has no flags for secrets, since every user of a machine can read a command line.
type serve struct {
	Services []string      `env:"ROOTSTREAM_SERVICES" default:"all" placeholder:"NAME" help:"${servicesHelp}"`
	Listen   string        `env:"ROOTSTREAM_LISTEN" default:"127.0.0.1:1717" help:"${listenHelp}"`
	AckWait  time.Duration `env:"ROOTSTREAM_ACK_WAIT" default:"30s" help:"How long a silent worker keeps its batch."`
	Workers  int           `env:"ROOTSTREAM_WORKERS" default:"0" help:"${workersHelp}"`

	KeepAwake int `env:"ROOTSTREAM_KEEP_AWAKE" default:"16" placeholder:"N" help:"${keepAwakeHelp}"`

	TLSCert string `name:"tls-cert" env:"ROOTSTREAM_TLS_CERT" placeholder:"FILE" help:"${tlsCertHelp}"`
	TLSKey  string `name:"tls-key" env:"ROOTSTREAM_TLS_KEY" placeholder:"FILE" help:"Its private key."`

	NATS         string `name:"nats" env:"ROOTSTREAM_NATS" placeholder:"URL" help:"${natsHelp}"`
	NATSListen   string `name:"nats-listen" env:"ROOTSTREAM_NATS_LISTEN" default:"127.0.0.1:4222" help:"The address of the embedded server."`
	NATSReplicas int    `name:"nats-replicas" env:"ROOTSTREAM_NATS_REPLICAS" placeholder:"N" help:"${natsReplicasHelp}"`
	NATSDomain   string `name:"nats-domain" env:"ROOTSTREAM_NATS_DOMAIN" placeholder:"NAME" help:"${natsDomainHelp}"`
	NATSSyncs    bool   `name:"nats-syncs" env:"ROOTSTREAM_NATS_SYNCS" help:"${natsSyncsHelp}"`
	NATSCreds    string `name:"nats-creds" env:"ROOTSTREAM_NATS_CREDS" placeholder:"FILE" help:"${natsCredsHelp}"`
	NATSCA       string `name:"nats-ca" env:"ROOTSTREAM_NATS_CA" placeholder:"FILE" help:"${natsCAHelp}"`
	NATSCert     string `name:"nats-cert" env:"ROOTSTREAM_NATS_CERT" placeholder:"FILE" help:"A client certificate for NATS."`
	NATSKey      string `name:"nats-key" env:"ROOTSTREAM_NATS_KEY" placeholder:"FILE" help:"Its private key."`

	LogLevel  string `env:"ROOTSTREAM_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	LogFormat string `env:"ROOTSTREAM_LOG_FORMAT" default:"auto" help:"json, text, or auto: text on a terminal and else json."`
}

// serveHelp has the help texts that are too long for their tags.
var serveHelp = kong.Vars{
	"servicesHelp":     "Which of capture, deriver, assembler, writer and control this process runs. By default, all.",
	"listenHelp":       "The address of REST, the probes and the metrics. Port 0 picks a free one.",
	"workersHelp":      "The most batches that the assembler, and the writer, work on at once. 0 is no limit.",
	"keepAwakeHelp":    "How many of the most recently active entities keep their streams while they are idle. By default 16.",
	"tlsCertHelp":      "A certificate chain in PEM, to serve HTTPS at --listen. It is read again when it changes.",
	"natsHelp":         "A NATS server with JetStream, or several with commas. By default one is embedded.",
	"natsReplicasHelp": "Copies of each stream. By default 3 on a cluster, and else 1.",
	"natsDomainHelp":   "The JetStream domain. By default, that of the server at --nats.",
	"natsSyncsHelp":    "Says that every server at --nats has sync_interval: always. Otherwise each entity is rebuilt after NATS restarts.",
	"natsCredsHelp":    "A NATS credentials file, with a user's JWT and seed.",
	"natsCAHelp":       "The certificate that signed the NATS server's. With it, TLS is required.",
}

func (*serve) Help() string {
	return "Secrets come from ROOTSTREAM_TOKEN, ROOTSTREAM_SECRET_KEY and ROOTSTREAM_NATS_TOKEN. " +
		"With the embedded NATS server, those that are not set are generated once and kept in the data directory."
}

// Validate normalises and checks the flags. kong calls it while parsing, so its errors are reported as usage errors.
func (c *serve) Validate() error {
	for i, service := range c.Services {
		c.Services[i] = strings.ToLower(strings.TrimSpace(service))
		if c.Services[i] == "all" {
			c.Services = server.Services
			break
		} else if !slices.Contains(server.Services, c.Services[i]) {
			return fmt.Errorf("--services: %q is none of %s", service, strings.Join(server.Services, ", "))
		}
	}
	c.LogLevel, c.LogFormat = strings.ToLower(c.LogLevel), strings.ToLower(c.LogFormat)
	switch {
	case len(c.Services) == 0:
		return errors.New("--services names no service")
	case c.Listen == "" || c.NATSListen == "":
		return errors.New("--listen and --nats-listen cannot be empty; write a host and a port")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case (c.NATSCert == "") != (c.NATSKey == ""):
		return errors.New("--nats-cert and --nats-key go together")
	case c.NATS == "" && c.NATSCreds+c.NATSCA+c.NATSCert != "":
		return errors.New("--nats-creds, --nats-ca and --nats-cert are for an external server; name it with --nats")
	case c.NATS == "" && c.NATSDomain != "":
		return errors.New("--nats-domain is for an external server; name it with --nats")
	case !broker.ValidDomain(c.NATSDomain):
		return errors.New("--nats-domain cannot hold spaces, '.', '*' or '>'")
	case c.AckWait < 100*time.Millisecond:
		return errors.New("--ack-wait must be at least 100ms")
	case c.Workers < 0:
		return errors.New("--workers cannot be negative")
	case c.KeepAwake < 0 || c.KeepAwake > 1_000_000:
		return errors.New("--keep-awake must be from 0 to 1000000")
	case c.NATSReplicas < 0 || c.NATSReplicas > 5:
		return errors.New("--nats-replicas must be from 1 to 5")
	case c.NATSReplicas > 1 && c.NATS == "":
		return errors.New("--nats-replicas needs a cluster; name its servers with --nats")
	case !slices.Contains([]string{"debug", "info", "warn", "error"}, c.LogLevel):
		return errors.New("--log-level must be debug, info, warn or error")
	case !slices.Contains([]string{"auto", "json", "text"}, c.LogFormat):
		return errors.New("--log-format must be auto, json or text")
	}
	return nil
}

func (c *serve) Run(ctx context.Context, s *command.Session) error {
	go trimWhenIdle()
	level, _ := zerolog.ParseLevel(c.LogLevel) // validated
	tail := new(logtail.Tail)
	log := newLog(level, tail, c.LogFormat == "text" || c.LogFormat == "auto" && !s.JSON && term.IsTerminal(os.Stderr))
	err := server.Run(ctx, server.Config{
		Services: c.Services,
		Listen:   c.Listen,
		TLS:      server.TLS{CertFile: c.TLSCert, KeyFile: c.TLSKey},
		NATS: broker.ConnectOptions{
			URL: c.NATS, Token: os.Getenv("ROOTSTREAM_NATS_TOKEN"),
			CredentialsFile: c.NATSCreds, CAFile: c.NATSCA, CertFile: c.NATSCert, KeyFile: c.NATSKey,
		},
		NATSListen: c.NATSListen,
		Bus: streams.Options{
			AckWait: c.AckWait, Replicas: c.NATSReplicas, Domain: c.NATSDomain, MayNotSync: !c.NATSSyncs, KeepAwake: &c.KeepAwake,
		},
		Workers:    c.Workers,
		DataDir:    s.DataDir,
		Token:      strings.TrimSpace(s.Token),
		SecretKey:  os.Getenv("ROOTSTREAM_SECRET_KEY"),
		Connectors: s.Connectors,
		Version:    thisBuild().Version,
		Log:        log,
		LogTail:    tail,
	}, nil)
	if err != nil {
		log.Error().Msg(err.Error())
		return command.ErrReported
	}
	log.Info().Msg("stopped")
	return nil
}

// newLog returns a logger that writes to standard error, as text if text is true and otherwise as JSON. The writer also
// gets a copy of each line, always as JSON.
func newLog(level zerolog.Level, also io.Writer, text bool) zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	var out io.Writer = os.Stderr
	if text {
		out = zerolog.ConsoleWriter{
			Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: !term.IsTerminal(os.Stderr) || os.Getenv("NO_COLOR") != "",
			// Only the message needs cleaning, since ConsoleWriter quotes the other fields itself.
			FormatMessage: func(message any) string {
				text, _ := message.(string)
				return term.Clean(text)
			},
		}
	}
	return zerolog.New(io.MultiWriter(also, out)).Level(level).With().Timestamp().Logger()
}
