package connection

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/pglogin"
	"github.com/rootstream/rootstream/services/internal/source"
)

// The SQLSTATE codes that are told apart.
const (
	protocolViolation       = "08P01"
	invalidByteSequence     = "22021"
	untranslatableCharacter = "22P05"
	InsufficientPrivilege   = "42501"
	SyntaxError             = "42601"
	UndefinedObject         = "42704"
	tooManyConnections      = "53300"
	LimitExceeded           = "53400"
	objectInUse             = "55006"
	LockNotAvailable        = "55P03"
	CannotConnectNow        = "57P03"
)

// SQLState is the server's code in err, or empty.
func SQLState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// ServerMessage is the message of the server's error, or else the text of err.
func ServerMessage(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Message
	}
	return err.Error()
}

// InClass reports whether err has a SQLSTATE that begins with one of the prefixes.
func InClass(err error, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(SQLState(err), prefix) {
			return true
		}
	}
	return false
}

// IsOperational reports whether the server's state is at fault, and not a statement.
func IsOperational(err error) bool {
	return SQLState(err) == "" || InClass(err, "08", "25", "28", "3D", "40", "53", "55", "57", "58")
}

// Classify gives the driver's errors a code and a hint. All are transient, except a connection pooler's refusal.
func Classify(err error) error {
	_, classified := errors.AsType[*model.Error](err)
	_, refused := errors.AsType[*source.SQLError](err)
	switch {
	case err == nil, classified, refused, errors.Is(err, context.Canceled):
		return err
	case refusedByPooler(err):
		return behindPooler("refuses the settings of Rootstream's sessions")
	case InClass(err, "28"), SQLState(err) == InsufficientPrivilege:
		return denied(err, pglogin.Cure(err, pglogin.Source))
	case IsOperational(err):
		issue := model.SourceUnavailable.Issue("PostgreSQL: %v", err)
		issue.Hint = cmp.Or(pglogin.Cure(err, pglogin.Source), issue.Hint)
		return issue.Transient()
	}
	// The server's words may quote a value.
	issue := model.SQLError.Issue("PostgreSQL failed a statement with SQLSTATE %s", SQLState(err)).
		WithHint("`rootstream status` shows the server's message. Mend the row or the statement that it names.")
	issue.Detail = ServerMessage(err)
	return issue.Transient()
}

// ClassifyRead is Classify for a statement that was once valid. If the server now rejects the statement, the source's shape has changed.
func ClassifyRead(err error) error {
	if InClass(err, "42", "3F") && SQLState(err) != InsufficientPrivilege {
		// The server's message goes only into Detail, because it can quote a row's value, as it does for a failed cast to regclass.
		issue := model.SourceShapeChanged.Issue("PostgreSQL no longer accepts the statement (SQLSTATE %s)", SQLState(err))
		issue.Detail = ServerMessage(err)
		return issue.Transient()
	}
	return Classify(err)
}

// LacksUTF8 reports whether the server could not convert a text.
func LacksUTF8(err error) bool {
	return SQLState(err) == invalidByteSequence || SQLState(err) == untranslatableCharacter
}
