package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/opensearch-project/opensearch-go/v4/opensearchtransport"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	exampleURL     = "https://host:9200"
	connectTimeout = 10 * time.Second
	// requestTimeout ends a request to a server that has gone silent. The server gives up on a missing shard well before that.
	requestTimeout = 90 * time.Second
)

// A client sends requests through the driver's transport. It decodes the answers itself, to keep each document's bytes.
type client struct {
	driver *opensearchtransport.Client
	pool   *http.Transport
}

func parseURL(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, false
	}
	address.Path, address.RawPath = strings.TrimRight(address.Path, "/"), ""
	oneServer := address.Hostname() != "" && !strings.Contains(address.Host+address.Path, ",")
	// An @ after the host is the sign of a password with an unescaped slash.
	return address, oneServer && address.RawQuery == "" && address.Fragment == "" && !strings.Contains(address.Path, "@")
}

// addressOf is the model.AddressFunc: the host, the port and the path.
func addressOf(text string) string {
	address, ok := parseURL(text)
	if !ok {
		return text
	}
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return net.JoinHostPort(strings.ToLower(address.Hostname()), port) + address.Path
}

func newClient(settings model.Target) (*client, error) {
	address, ok := parseURL(settings.URL)
	if !ok {
		return nil, model.ConnectionInvalid.Issue("the target's url is not the address of one OpenSearch server").
			WithHint("Write it like %s, without options. For several nodes, name their load balancer.", exampleURL).Fatal()
	}
	passwordInURL, _ := address.User.Password()
	username, password := cmp.Or(settings.Username, address.User.Username()), cmp.Or(settings.Password, passwordInURL)
	address.User = nil
	if (username == "") != (password == "") {
		return nil, model.ConnectionInvalid.Issue("the target has only one of a username and a password").
			WithHint("Give both, or neither.").Fatal()
	}
	trusted, err := readAuthorities(settings.CAFile, address)
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: inFlight,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	}
	// The driver must not repeat a request, since that would hide a write whose first try is still on its way.
	driver, err := opensearchtransport.New(opensearchtransport.Config{
		URLs: []*url.URL{address}, Username: username, Password: password, Transport: pool,
		DisableRetry: true, HealthCheckMaxRetries: -1, MaxRetryClusterHealth: -1, NodeStatsInterval: -1,
	})
	if err != nil {
		return nil, model.ConnectionInvalid.Issue("the OpenSearch driver refused the target's settings").Fatal()
	}
	return &client{driver: driver, pool: pool}, nil
}

// readAuthorities returns nil, which stands for the system's authorities, if no file is named.
func readAuthorities(file string, address *url.URL) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	if address.Scheme != "https" {
		return nil, model.ConnectionInvalid.Issue("the target has a caFile, but its url does not use TLS").
			WithHint("Begin the url with https://, or leave caFile out.").Fatal()
	}
	const hint = "Name a file of PEM certificates that the Rootstream server can read."
	text, err := target.ReadSecretFile(file)
	if err != nil {
		return nil, model.ConnectionInvalid.Issue("the target's caFile cannot be read: %v", err).WithHint(hint).Fatal()
	}
	trusted := x509.NewCertPool()
	if !trusted.AppendCertsFromPEM(text) {
		return nil, model.ConnectionInvalid.Issue("the target's caFile holds no certificate").WithHint(hint).Fatal()
	}
	return trusted, nil
}

func (c *client) close() error {
	defer c.pool.CloseIdleConnections()
	return c.driver.Close()
}

// call sends body as JSON, and decodes the answer. Either may be nil. Pass its error to explain.
func (c *client) call(ctx context.Context, method, path string, body, answer any) (err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	return c.send(ctx, method, path, text, answer)
}

// send is like call, for a body that is encoded already. If the server refuses the request, the error is a *refusal.
func (c *client) send(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.driver.Stream(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		var failed struct{ Error refusal }
		_ = json.Unmarshal(text, &failed) // A proxy's answer may be anything.
		failed.Error.status = response.StatusCode
		return &failed.Error
	case answer != nil && json.Unmarshal(text, answer) != nil:
		return errStrangeAnswer
	}
	return nil
}
