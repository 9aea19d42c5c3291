package natslink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/broker"
)

var (
	// ErrOvertaken means that the subject's last message is not the expected one.
	ErrOvertaken = errors.New("the subject has another last message")
	// ErrTooLarge means that the message is past a limit of the server or the stream.
	ErrTooLarge = errors.New("the message is too large")
)

// JetStream error codes that nats.go does not name.
const (
	codeAccountFull     jetstream.ErrorCode = 10002
	codeTooManyStreams  jetstream.ErrorCode = 10027
	codeNoStorage       jetstream.ErrorCode = 10047
	codeSubjectsOverlap jetstream.ErrorCode = 10065
	codeStoreFailed     jetstream.ErrorCode = 10077
)

// pastMaxBytes reports whether a write failed on the stream's size limit. Other failures share the error code, so it checks the text.
func pastMaxBytes(err error) bool {
	return broker.CodeOf(err) == codeStoreFailed && strings.Contains(err.Error(), "maximum bytes")
}

func explainDial(err error) error {
	if errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked) {
		return model.AuthenticationFailed.Issue("the NATS server refused the credentials: %v", err).
			WithHint("Correct the target's username and password, its token, or its credentialsFile. The server's log has the reason.").Fatal()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return model.ConnectionInvalid.Issue("the NATS server's certificate is not trusted: %v", untrusted.Err).
			WithHint("Set caFile to the certificate of the authority that signed it.").Fatal()
	}
	return model.TargetUnavailable.Issue("cannot connect to NATS: %v", err).Transient()
}

// explain turns the failure of a request into an issue.
func (s *Session) explain(ctx context.Context, err error) error {
	refusal, denied := errors.AsType[*denial](err)
	absent := errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
	switch code := broker.CodeOf(err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case denied:
		return deniedIssue(refusal).Transient()
	case code == codeAccountFull, code == codeNoStorage:
		return model.TargetUnavailable.Issue("%v", err).WithHint(storageHint).Transient()
	case code == codeTooManyStreams:
		return model.TargetUnavailable.Issue("%v", err).WithHint(streamsHint).Transient()
	case absent && s.js.Options().Domain != "":
		return model.TargetUnavailable.Issue("JetStream does not answer in the domain %q", s.js.Options().Domain).
			WithHint("Check the target's domain, and that the server has a leaf node connection that leads there.").Transient()
	case absent:
		return model.TargetUnavailable.Issue("JetStream does not answer for this NATS account").
			WithHint("Enable JetStream on the server and for the account. Rootstream keeps trying.").Transient()
	case errors.Is(err, context.DeadlineExceeded):
		return model.TargetUnavailable.Issue("NATS did not answer within %v", requestTimeout).Transient()
	case errors.Is(err, nats.ErrReconnectBufExceeded), errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, context.Canceled):
		return model.TargetUnavailable.Issue("the connection to NATS is down").Transient()
	}
	return model.TargetUnavailable.Issue("%v", err).Transient()
}

// explainPublish is explain for a write. The error wraps target.ErrAmbiguous unless the
// server refused the message or the message was never sent.
func (s *Session) explainPublish(ctx context.Context, err error) error {
	switch code := broker.CodeOf(err); {
	case code == jetstream.JSErrCodeStreamWrongLastSequence, code == jetstream.JSErrCodeStreamWrongLastSequenceConstant:
		return ErrOvertaken
	case code == jetstream.JSErrCodeStreamMessageExceedsMaximum, errors.Is(err, nats.ErrMaxPayload):
		return ErrTooLarge
	case code != 0, errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, nats.ErrReconnectBufExceeded):
		return s.explain(ctx, err)
	}
	return fmt.Errorf("%w; %w", s.explain(ctx, err), target.ErrAmbiguous)
}
