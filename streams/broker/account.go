package broker

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream error codes that nats.go does not name.
const (
	codeNotClustered     jetstream.ErrorCode = 10074
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeNoTier           jetstream.ErrorCode = 10120
)

// CodeOf returns the JetStream error code in err, or 0 if it has none.
func CodeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

var domainName = regexp.MustCompile(`^[^\s\pC.*>]{0,255}$`)

// ValidDomain reports whether a JetStream domain is empty or one token of a subject.
func ValidDomain(domain string) bool { return domainName.MatchString(domain) }

// JetStreamOf returns the JetStream of a domain. With an empty domain, it is the JetStream of the connected server.
func JetStreamOf(conn *nats.Conn, domain string, timeout time.Duration) (jetstream.JetStream, error) {
	if domain == "" {
		return jetstream.New(conn, jetstream.WithDefaultTimeout(timeout))
	}
	return jetstream.NewWithDomain(conn, domain, jetstream.WithDefaultTimeout(timeout))
}

// APIPrefix is what the subjects of requests to js begin with.
func APIPrefix(js jetstream.JetStream) string {
	if domain := js.Options().Domain; domain != "" {
		return "$JS." + domain + ".API."
	}
	return jetstream.DefaultAPIPrefix
}

// LikelyReplicas guesses how many copies of a stream the server can keep. Only creating a stream settles it: a leaf
// node has a cluster name without being clustered, and a domain may lead to any other server.
func LikelyReplicas(js jetstream.JetStream) int {
	if js.Conn().ConnectedClusterName() != "" || js.Options().Domain != "" {
		return 3
	}
	return 1
}

// RefusesReplicas reports whether err says that the server or the account keeps only single copies.
func RefusesReplicas(err error) bool {
	return CodeOf(err) == codeNotClustered || CodeOf(err) == codeNoTier
}

// RequiresMaxBytes reports whether err says that the account takes no stream without a size limit.
func RequiresMaxBytes(err error) bool { return CodeOf(err) == codeMaxBytesRequired }

// TierOf returns an account's limits and usage for streams with that many copies. It reports false if the account
// allows no such streams.
func TierOf(account *jetstream.AccountInfo, replicas int) (jetstream.Tier, bool) {
	if len(account.Tiers) == 0 {
		return account.Tier, true
	}
	tier, ok := account.Tiers[fmt.Sprint("R", replicas)]
	return tier, ok
}

// WithinTier lowers a stream's size limit to the most that a tier allows one stream.
func WithinTier(tier jetstream.Tier, maxBytes int64) int64 {
	if most := tier.Limits.StoreMaxStreamBytes; most > 0 {
		return min(maxBytes, most)
	}
	return maxBytes
}

// JetStream gives this code for a wrong expected sequence on a replicated stream.
const codeSequenceInFlight jetstream.ErrorCode = 10164

// IsConflict reports whether a conditional write failed because another write came first.
func IsConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == codeSequenceInFlight)
}
