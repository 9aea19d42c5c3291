package mongodb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/rootstream/rootstream/services/internal/model"
)

// The server's error codes that the connector acts on.
const (
	codeUnauthorized       = 13
	codeNamespaceNotFound  = 26
	codeNamespaceExists    = 48
	codeDuplicateKey       = 11000
	codeDatabaseDifferCase = 13297
)

var (
	// loginCodes refuse a login: UserNotFound, AuthenticationFailed, MechanismUnavailable, and the general error of Atlas.
	loginCodes = []int{11, 18, 334, 8000}
	// tooLargeCodes say that a document is past a limit of the server: Overflow, BSONObjectTooLarge, and two of an update.
	tooLargeCodes = []int{15, 10334, 17419, 17420}
	// refusalCodes say that a document's own content is refused, by a validator, an index or a shard key. They are BadValue,
	// TypeMismatch, InvalidBSON, DollarPrefixedFieldName, InvalidIdField, NotSingleValueField, InvalidDBRef, EmptyFieldName,
	// DottedFieldName, ShardKeyNotFound, ImmutableField, DocumentValidationFailure, CannotIndexParallelArrays and CannotBuildIndexKeys.
	refusalCodes = []int{2, 14, 22, 52, 53, 54, 55, 56, 57, 61, 66, 121, 171, 201}
	// stateCodes are the codes in the range of isRefusal that tell of the server's state: DatabaseDifferCase, StaleConfig,
	// NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary and OutOfDiskSpace.
	stateCodes = []int{codeDatabaseDifferCase, 13388, 13435, 13436, 14031}
)

// isRefusal reports whether the error of one write is due to its document. Geospatial, text and hashed indexes refuse a document
// with codes that have no names, all in one range.
func isRefusal(code int) bool {
	return slices.Contains(refusalCodes, code) || code >= 13000 && code < 18000 && !slices.Contains(stateCodes, code)
}

func hasCode(err error, code int) bool {
	answer, ok := errors.AsType[mongo.ServerError](err)
	return ok && answer.HasErrorCode(code)
}

func foundNoServer(err error) bool {
	_, ok := errors.AsType[topology.ServerSelectionError](err)
	return ok
}

// loginFailed reports whether the server refused the login. A login that an outage interrupts does not count.
func loginFailed(err error) bool {
	_, loggingIn := errors.AsType[*auth.Error](err)
	answer, _ := errors.AsType[driver.Error](err)
	return loggingIn && slices.Contains(loginCodes, int(answer.Code))
}

// hadNoEffect reports whether a failed write is known to have changed nothing, now or later.
func hadNoEffect(err error) bool {
	_, explained := errors.AsType[*model.Error](err)
	return explained || errors.Is(err, errClosed) || foundNoServer(err) || loginFailed(err) || hasCode(err, codeUnauthorized)
}

// explain turns a failed request into an issue. It never keeps the driver's error, since the server's messages quote documents.
// The errors are transient, so that a running entity goes on when the cause is gone.
func explain(ctx context.Context, err error, action, grantHint string) error {
	_, explained := errors.AsType[*model.Error](err)
	switch {
	case err == nil, explained:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case loginFailed(err):
		return model.AuthenticationFailed.Issue("MongoDB refused the login").
			WithHint("Correct the username and password. If the user is defined in another database than the url's, " +
				"name that in the url, as in ?authSource=admin.").Transient()
	case hasCode(err, codeUnauthorized):
		return model.AuthenticationFailed.Issue("MongoDB does not allow the user to %s", action).WithHint("%s", grantHint).Transient()
	case hasCode(err, codeDatabaseDifferCase):
		return model.ConnectionInvalid.Issue("the server has a database whose name differs from the url's only in case").
			WithHint("Spell the database in the url as the server does.").Fatal()
	}
	return model.TargetUnavailable.Issue("cannot %s: %s", action, describe(err)).Transient()
}

// describe says why a request failed, in words that hold nothing of a document or a login.
func describe(err error) string {
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		for _, server := range selection.Desc.Servers {
			if cause := networkCause(server.LastError); cause != "" {
				return "no primary was found: " + cause
			}
		}
		return "no primary was found"
	}
	if bulk, ok := errors.AsType[mongo.BulkWriteException](err); ok && bulk.WriteConcernError != nil {
		return fmt.Sprintf("no majority has acknowledged the write: %s (%d)", bulk.WriteConcernError.Name, bulk.WriteConcernError.Code)
	}
	if answer, ok := errors.AsType[mongo.CommandError](err); ok && answer.Code != 0 {
		return fmt.Sprintf("MongoDB answered %s (%d)", answer.Name, answer.Code)
	}
	if cause := networkCause(err); cause != "" {
		return cause
	}
	if codes := mongo.ErrorCodes(err); len(codes) > 0 && !mongo.IsNetworkError(err) {
		return fmt.Sprintf("MongoDB answered with the error %d", codes[0])
	}
	if errors.Is(err, errClosed) || mongo.IsNetworkError(err) {
		return errClosed.Error()
	}
	return fmt.Sprintf("the driver failed with a %T", err)
}

// networkCause describes a failure of the network or of TLS. It is empty for any other error.
func networkCause(err error) string {
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failed.Error()
	}
	if failed, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name was not resolved: " + failed.Err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err.Error()
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed the connection"
	case err != nil && mongo.IsTimeout(err):
		return "no answer in time"
	}
	return ""
}

// final makes a fatal error of a refused login. While an entity is being set up, that more likely means a mistake than an outage.
func final(err error) error {
	if model.HasCode(err, model.AuthenticationFailed) {
		return model.IssueOf(err, model.AuthenticationFailed).Fatal()
	}
	return err
}
