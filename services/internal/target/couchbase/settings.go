package couchbase

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
	connstr "github.com/couchbaselabs/gocbconnstr/v2"

	"github.com/rootstream/rootstream/services/internal/model"
)

// requestTimeout bounds one request, unless the URL sets kv_timeout and kv_durable_timeout. With gocb's default
// of 2.5 s, writes to a busy server would time out and count as ambiguous.
const requestTimeout = 10 * time.Second

var bucketName = regexp.MustCompile(`^[A-Za-z0-9._%-]{1,100}$`)

type settings struct {
	url                        connstr.ConnSpec
	username, password, bucket string
	caFile, certFile, keyFile  string
	// durability is empty for the default.
	durability  string
	readTimeout time.Duration
}

func invalidSetting(message, hint string) error {
	return model.ConnectionInvalid.Issue("%s", message).WithHint("%s", hint).Fatal()
}

// readSettings never quotes the URL, which may hold a secret.
func readSettings(given model.Target) (settings, error) {
	s := settings{
		username: given.Username, password: given.Password, bucket: given.Bucket, readTimeout: requestTimeout,
		caFile: given.CAFile, certFile: given.CertFile, keyFile: given.KeyFile,
	}
	for _, name := range durabilities {
		if strings.EqualFold(name, given.Durability) {
			s.durability = name
		}
	}
	var err error
	s.url, err = connstr.Parse(given.URL)
	switch {
	case strings.Contains(given.URL, "@"):
		return s, invalidSetting("the target's url holds credentials", "Give them as username and password.")
	case err != nil, s.url.Scheme != "couchbase" && s.url.Scheme != "couchbases", len(s.url.Addresses) == 0, s.url.Bucket != "":
		return s, invalidSetting("the target's url is not a Couchbase connection string",
			"Write couchbase://host, or couchbases://host for TLS, with commas between several hosts. The bucket is a setting of its own.")
	case (s.certFile == "") != (s.keyFile == ""):
		return s, invalidSetting("the target has only one of certFile and keyFile", "Set both. They may name the same file.")
	case s.certFile != "" && s.username+s.password != "":
		return s, invalidSetting("the target has a client certificate, and also a username or password",
			"Make username and password empty. Couchbase takes the user from the certificate.")
	case s.username == "" && s.certFile == "":
		return s, invalidSetting("the target has no username", "Set username and password, or certFile and keyFile.")
	case !bucketName.MatchString(s.bucket):
		return s, invalidSetting("the target's bucket is missing or cannot be the name of one",
			"Set bucket: at most 100 letters, digits, '.', '_', '-' and '%'.")
	case s.durability == "" && given.Durability != "":
		return s, invalidSetting("the target's durability is unknown",
			"Leave it out, or use majority, majorityAndPersistActive, persistToMajority or none.")
	case s.caFile+s.certFile != "" && !s.secure():
		return s, invalidSetting("the target has a caFile or certFile, but its url does not use TLS",
			"Write couchbases://, or remove the files.")
	}
	for _, address := range s.url.Addresses {
		if address.Port == 8091 || address.Port == 18091 {
			return s, invalidSetting("the target's url names the port of Couchbase's web console",
				"Leave the port out, or give the data port: 11210, or 11207 for TLS.")
		}
	}
	// The options are tried on a made-up address, since a real name would be looked up.
	options := connstr.ConnSpec{Scheme: s.url.Scheme, Addresses: []connstr.Address{{Host: "127.0.0.1", Port: 11210}}, Options: s.url.Options}
	if new(gocbcore.AgentConfig).FromConnStr(options.String()) != nil {
		return s, errBadOption
	}
	if milliseconds, err := strconv.Atoi(s.url.GetOptionString("kv_timeout")); err == nil && milliseconds > 0 {
		s.readTimeout = time.Duration(milliseconds) * time.Millisecond
	}
	if s.url.Options == nil {
		s.url.Options = map[string][]string{}
	}
	// By default gocb leaves a node alone for 5 s after each failure to connect.
	if s.url.GetOption("server_wait_backoff") == nil {
		s.url.Options["server_wait_backoff"] = []string{"500"}
	}
	return s, nil
}

// addressOf is the model.AddressFunc of Couchbase: the hosts with their ports.
func addressOf(url string) string {
	parsed, err := connstr.Parse(url)
	if err != nil || len(parsed.Addresses) == 0 {
		return url
	}
	return connstr.ConnSpec{Addresses: parsed.Addresses}.String()
}

var errBadOption = invalidSetting("an option in the target's url has a value that the Couchbase client refuses",
	"Correct what follows the '?'. Timeouts are in milliseconds.")

func (s settings) secure() bool { return s.url.Scheme == "couchbases" }

// hosts gives the data nodes that the URL names, as host:port.
func (s settings) hosts() ([]string, error) {
	resolved, err := connstr.Resolve(s.url)
	if err != nil || len(resolved.MemdHosts) == 0 {
		return nil, invalidSetting("the target's url names no data node", "Leave the ports out, or give the data port of every host.")
	}
	var hosts []string
	for _, node := range resolved.MemdHosts {
		hosts = append(hosts, fmt.Sprintf("%s:%d", node.Host, node.Port))
	}
	return hosts, nil
}

// connect makes a client. It turns off gocb's reporters, whose output names
// documents, and its circuit breaker, which would hide the cause of a failure.
func (s settings) connect(files tlsFiles, beforeLogin func()) (*gocb.Cluster, error) {
	return gocb.Connect(s.url.String(), gocb.ClusterOptions{
		Authenticator:        s.login(files, beforeLogin),
		SecurityConfig:       gocb.SecurityConfig{TLSRootCAs: files.authorities},
		TimeoutsConfig:       gocb.TimeoutsConfig{KVTimeout: requestTimeout, KVDurableTimeout: requestTimeout, ManagementTimeout: requestTimeout},
		Transcoder:           verbatim{},
		Tracer:               untraced{},
		Meter:                &gocb.NoopMeter{},
		OrphanReporterConfig: gocb.OrphanReporterConfig{Disabled: true},
		AppTelemetryConfig:   gocb.AppTelemetryConfig{Disabled: true},
		CircuitBreakerConfig: gocb.CircuitBreakerConfig{Disabled: true},
		IoConfig:             gocb.IoConfig{DisableServerDurations: true},
		TransactionsConfig: gocb.TransactionsConfig{
			CleanupConfig: gocb.TransactionsCleanupConfig{DisableClientAttemptCleanup: true, DisableLostAttemptCleanup: true},
		},
	})
}
