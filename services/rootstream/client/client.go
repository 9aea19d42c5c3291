// Package client calls Rootstream's REST API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/datadir"
)

// defaultURL is where a server listens unless it is told otherwise.
const defaultURL = "http://127.0.0.1:1717"

// A Client calls one server. Every error of a call is a *api.Refusal, or the context's cause.
type Client struct {
	// OnProgress, if set, is told how far a long operation has come.
	OnProgress func(api.Progress)

	base  *url.URL
	token string
	http  *http.Client
}

// New makes a client. An empty address or token is read from the data directory. The directory's token is sent only to
// the directory's own server or to a loopback address.
func New(address, token string, dir datadir.Dir) (*Client, error) {
	if token == "" && address == "" {
		dir = dir.Serving()
	}
	local, _ := dir.Read(datadir.URL) // if it cannot be read, defaultURL is used
	address = cmp.Or(address, local, defaultURL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, api.Refuse(model.InvalidDefinition.Issue("the server's address is no HTTP URL").
			WithHint("Write --url or ROOTSTREAM_URL as %s.", defaultURL))
	}
	if host := base.Hostname(); token == "" && (address == local || host == "localhost" || net.ParseIP(host).IsLoopback()) {
		token, _ = dir.Read(datadir.Token) // if it cannot be read, the server's refusal says what to set
	}
	return &Client{base: base, token: strings.TrimSpace(token), http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// A request is a method, the segments of a path, and optionally a query and a body.
type request struct {
	method string
	path   []string
	query  url.Values
	body   any
}

func call[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return answer, c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	body, err := c.readAnswer(response)
	if err != nil {
		return answer, c.unreachable(ctx, err)
	}
	if response.StatusCode/100 == 2 && decode(response, body, &answer) {
		return answer, nil
	}
	var refusal api.Refusal
	if json.Unmarshal(body, &refusal) != nil || len(refusal.Issues) == 0 {
		issue := model.ControlUnavailable.Issue("%s answered %s, but not as Rootstream does", c.base.Redacted(), response.Status)
		return answer, api.Refuse(issue.WithHint("Check ROOTSTREAM_URL, and any proxy on the way."))
	}
	if refusal.Code == model.Unauthenticated && response.Header.Get("WWW-Authenticate") != "" {
		return answer, api.Refuse(refusal.Issues[0].
			WithHint("Set ROOTSTREAM_TOKEN. On the server's machine, naming its --data-dir is enough."))
	}
	return answer, &refusal
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var body io.Reader
	if r.body != nil {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r.body); err != nil {
			return nil, err
		}
		body = &text
	}
	address := strings.TrimSuffix(c.base.String(), "/")
	for _, segment := range r.path {
		address += "/" + url.PathEscape(segment)
	}
	request, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.query.Encode()
	request.Header.Set("Content-Type", "application/json")
	if r.method != http.MethodGet {
		request.Header.Set("Accept", "application/json, "+api.ProgressType)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.http.Do(request)
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return api.Refuse(model.ControlUnavailable.Issue("the certificate of %s is not trusted: %v", c.base.Redacted(), untrusted.Err).
			WithHint("Name its signer with --ca-file or ROOTSTREAM_CA_FILE, and call the server by a name that it holds."))
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return api.Refuse(model.ControlUnavailable.Issue("no answer from %s: %v", c.base.Redacted(), err).
		WithHint("Start a server with `rootstream serve`, or set ROOTSTREAM_URL to one that runs."))
}

// An archive is an answer that is a zip file rather than JSON.
type archive []byte

// decode reads a successful answer.
func decode(response *http.Response, body []byte, answer any) bool {
	if zip, ok := answer.(*archive); ok {
		*zip = body
		return response.Header.Get("Content-Type") == "application/zip"
	}
	return json.Unmarshal(body, answer) == nil
}

// Trust makes the client accept only server certificates that a CA in the given PEM file has signed.
func (c *Client) Trust(caFile string) error {
	roots := x509.NewCertPool()
	if pem, err := os.ReadFile(caFile); err != nil || !roots.AppendCertsFromPEM(pem) {
		return api.Refuse(model.InvalidDefinition.Issue("no certificate could be read from %q", caFile).
			WithHint("Give --ca-file or ROOTSTREAM_CA_FILE a file in PEM."))
	}
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSClientConfig: config}
	return nil
}
