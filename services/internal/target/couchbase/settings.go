package couchbase

import (
	"crypto/x509"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
	connstr "github.com/couchbaselabs/gocbconnstr/v2"

	"github.com/rootstream/rootstream/services/internal/model"
)

// requestTimeout bounds one request, unless the URL sets kv_timeout and
// kv_durable_timeout. gocb's 2.5 s would call a busy server's writes ambiguous.
const requestTimeout = 10 * time.Second

var bucketName = regexp.MustCompile(`^[A-Za-z0-9._%-]{1,100}$`)

var durabilities = map[model.Durability]gocb.DurabilityLevel{
	"":                                       gocb.DurabilityLevelMajority,
	model.DurabilityNone:                     gocb.DurabilityLevelNone,
	model.DurabilityMajority:                 gocb.DurabilityLevelMajority,
	model.DurabilityMajorityAndPersistActive: gocb.DurabilityLevelMajorityAndPersistOnMaster,
	model.DurabilityPersistToMajority:        gocb.DurabilityLevelPersistToMajority,
}

type settings struct {
	url                                connstr.ConnSpec
	username, password, bucket, caFile string
	durability                         gocb.DurabilityLevel
}

func invalidSetting(message, hint string) error {
	return model.ConnectionInvalid.Issue("%s", message).WithHint("%s", hint).Fatal()
}

// readSettings never quotes the URL, which may hold a secret.
func readSettings(given model.Target) (settings, error) {
	s := settings{username: given.Username, password: given.Password, bucket: given.Bucket, caFile: given.CAFile}
	for name, level := range durabilities {
		if strings.EqualFold(string(name), string(given.Durability)) {
			s.durability = level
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
	case s.username == "":
		return s, invalidSetting("the target has no username", "Set username and password.")
	case !bucketName.MatchString(s.bucket):
		return s, invalidSetting("the target's bucket is missing or cannot be the name of one", "Set bucket: at most 100 letters, digits, '.', '_', '-' and '%'.")
	case s.durability == gocb.DurabilityLevelUnknown:
		return s, invalidSetting("the target's durability is unknown", "Use majority, majorityAndPersistActive, persistToMajority or none.")
	case s.caFile != "" && s.url.Scheme != "couchbases":
		return s, invalidSetting("the target has a caFile, but its url does not use TLS", "Write couchbases://, or remove caFile.")
	}
	for _, address := range s.url.Addresses {
		if address.Port == 8091 || address.Port == 18091 {
			return s, invalidSetting("the target's url names the port of Couchbase's web console", "Leave the port out, or give the data port: 11210, or 11207 for TLS.")
		}
	}
	// The options are tried on a made-up address, since a real name would be looked up.
	options := connstr.ConnSpec{Scheme: s.url.Scheme, Addresses: []connstr.Address{{Host: "127.0.0.1", Port: 11210}}, Options: s.url.Options}
	if new(gocbcore.AgentConfig).FromConnStr(options.String()) != nil {
		return s, errBadOption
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

var errBadOption = invalidSetting("an option in the target's url has a value that the Couchbase client refuses",
	"Correct what follows the '?'. Timeouts are in milliseconds.")

// authorities are those of caFile, or nil for the client's own.
func (s settings) authorities() (*x509.CertPool, error) {
	if s.caFile == "" {
		return nil, nil
	}
	const hint = "Name a PEM file that every Rootstream process can read."
	certificates, err := os.ReadFile(s.caFile)
	if err != nil {
		return nil, invalidSetting("caFile cannot be read: "+err.Error(), hint)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, invalidSetting("caFile holds no certificate", hint)
	}
	return pool, nil
}

// clusterOptions turn off gocb's reporters, whose output names documents, and
// its circuit breaker, which would hide the cause of a failure.
func (s settings) clusterOptions(authorities *x509.CertPool) gocb.ClusterOptions {
	return gocb.ClusterOptions{
		Username: s.username, Password: s.password,
		SecurityConfig:       gocb.SecurityConfig{TLSRootCAs: authorities},
		TimeoutsConfig:       gocb.TimeoutsConfig{KVTimeout: requestTimeout, KVDurableTimeout: requestTimeout, ManagementTimeout: requestTimeout},
		Transcoder:           verbatim{},
		Tracer:               untraced{},
		Meter:                &gocb.NoopMeter{},
		OrphanReporterConfig: gocb.OrphanReporterConfig{Disabled: true},
		AppTelemetryConfig:   gocb.AppTelemetryConfig{Disabled: true},
		CircuitBreakerConfig: gocb.CircuitBreakerConfig{Disabled: true},
		IoConfig:             gocb.IoConfig{DisableMutationTokens: true, DisableServerDurations: true},
		TransactionsConfig: gocb.TransactionsConfig{
			CleanupConfig: gocb.TransactionsCleanupConfig{DisableClientAttemptCleanup: true, DisableLostAttemptCleanup: true},
		},
	}
}
