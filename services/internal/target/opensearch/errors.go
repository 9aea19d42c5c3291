package opensearch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

var (
	errStrangeAnswer  = errors.New("the answer is not one that OpenSearch gives")
	errUnacknowledged = errors.New("not all nodes have acknowledged it in time")
	errShardsFailed   = errors.New("a shard has failed or is not available")
)

// A refusal is the server's error for a request, or for one item of it.
type refusal struct {
	status int
	Type   string `json:"type"`
	// Reason may quote a document or an id. It is shown only for requests that hold neither.
	Reason string   `json:"reason"`
	Cause  *refusal `json:"caused_by"`
}

var typeName = regexp.MustCompile(`^[a-z_]{1,80}$`)

func (r *refusal) Error() string {
	switch {
	case !typeName.MatchString(r.Type):
		return fmt.Sprintf("the server answered with the status %d", r.status)
	case r.status == 0:
		return "OpenSearch answered " + r.Type
	}
	return fmt.Sprintf("OpenSearch answered %s (%d)", r.Type, r.status)
}

func refusalOf(err error) refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return *refused
	}
	return refusal{}
}

func (r *refusal) isBlock() bool {
	return r.Type == "cluster_block_exception" || r.Type == "index_closed_exception"
}

func isNoIndex(err error) bool { return refusalOf(err).Type == "index_not_found_exception" }

// isPushback reports whether the server is too busy, and has done nothing. A full disk has the same status, but does not pass.
func (r *refusal) isPushback() bool { return r.status == http.StatusTooManyRequests && !r.isBlock() }

// isAboutDocument reports whether an item of a bulk request was refused for its own content.
func (r *refusal) isAboutDocument() bool {
	return r.status == http.StatusBadRequest && slices.Contains([]string{
		"mapper_parsing_exception", "strict_dynamic_mapping_exception", "mapper_exception", "illegal_argument_exception",
		"parse_exception", "parsing_exception", "not_x_content_exception",
	}, r.Type)
}

var (
	refusedField = regexp.MustCompile(`^failed to parse field \[([^\]]{1,200})\] of type \[(\w+)\]`)
	blockName    = regexp.MustCompile(`\[[A-Z_]+/\d+/([^\]]{1,200})\]`)
)

// aboutDocument says why a document was refused, without the server's quotations of it.
func (r *refusal) aboutDocument() string {
	if found := refusedField.FindStringSubmatch(r.Reason); found != nil {
		return fmt.Sprintf("the field %s has a value that the mapping's type %s cannot take", found[1], found[2])
	}
	switch {
	case r.Type == "strict_dynamic_mapping_exception":
		return "it has a field that the strict mapping lacks"
	case strings.HasPrefix(r.Reason, "The number of nested documents has exceeded"):
		return "it has more items than the setting index.mapping.nested_objects.limit allows"
	case strings.HasPrefix(r.Reason, "Document contains at least one immense term"):
		return "a keyword field has a value of more than 32,766 bytes"
	}
	return "it does not fit the mapping: " + r.Error()
}

// aboutDefinition gives the server's own words on settings and mappings.
func (r *refusal) aboutDefinition() string {
	for r.Cause != nil {
		r = r.Cause
	}
	return fmt.Sprintf("%.400s", r.Reason)
}

// hadNoEffect reports whether a failed write is known to have changed nothing, now or later.
func hadNoEffect(err error) bool {
	network, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	status := refusalOf(err).status
	refused := status != 0 && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
	return refused || untrusted || network != nil && network.Op == "dial"
}

// explain turns a failed request into an issue. It never keeps the error itself, which may quote a document.
// The issues are transient, so that a running entity goes on when the cause is gone.
func explain(ctx context.Context, err error, action string) error {
	_, explained := errors.AsType[*model.Error](err)
	refused := refusalOf(err)
	switch {
	case err == nil, explained:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case refused.isBlock():
		block := "the index is closed"
		if found := blockName.FindStringSubmatch(refused.Reason); found != nil {
			block = found[1]
		}
		return model.TargetBlocked.Issue("cannot %s: %s", action, block).Transient()
	case refused.status == http.StatusUnauthorized:
		return model.AuthenticationFailed.Issue("OpenSearch refused the login").WithHint("Correct the username and password.").Transient()
	case refused.status == http.StatusForbidden:
		return model.AuthenticationFailed.Issue("OpenSearch does not allow the user to %s", action).
			WithHint("Give the user the role in docs/opensearch.md.").Transient()
	}
	return model.TargetUnavailable.Issue("cannot %s: %s", action, describe(err)).Transient()
}

// describe says why a request failed, in words that hold nothing of a document or a login.
func describe(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.Error()
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failed.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS"
	}
	if failed, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name was not resolved: " + failed.Err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err.Error()
	}
	switch {
	case errors.Is(err, errStrangeAnswer), errors.Is(err, errUnacknowledged), errors.Is(err, errShardsFailed):
		return err.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed the connection"
	case errors.Is(err, context.DeadlineExceeded):
		return "no answer in time"
	}
	return "the connection failed"
}

// final makes a fatal error of a refused login. While an entity is being set up, that more likely means a mistake than an outage.
func final(err error) error {
	if model.HasCode(err, model.AuthenticationFailed) {
		return model.IssueOf(err, model.AuthenticationFailed).Fatal()
	}
	return err
}
