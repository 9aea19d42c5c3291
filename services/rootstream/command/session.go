// Package command holds the commands that call a server, and the two that need
// none: check and decode. Each is a struct of flags for kong, with a Run method.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/datadir"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// The exit statuses.
const (
	ExitFine   = 0
	ExitFailed = 1
	ExitUsage  = 2
)

// A Session is what a command runs with. Results go to Out; questions, progress
// and failures go to Err.
type Session struct {
	In       io.Reader
	Out, Err *term.Printer
	// CanAsk is true if In and Err are terminals, so that a command can ask questions.
	CanAsk  bool
	JSON    bool
	DataDir datadir.Dir
	Token   string
	Version string
	// Connectors are the types of source and target that this program has.
	Connectors *connector.Registry

	// reported is what the server has last said of the operation that is under way, or nil.
	reported atomic.Pointer[api.Progress]
}

// ErrReported is returned by a command that has already printed why it failed. Exit prints nothing more for it.
var ErrReported = errors.New("the command has reported its failure")

// A usageError reports a command line that parses but is not valid.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Exit reports a command's error, and gives the exit status.
func (s *Session) Exit(err error) int {
	if err == nil {
		err = s.Out.Err()
	}
	switch _, misused := errors.AsType[usageError](err); {
	case err == nil:
		return ExitFine
	case errors.Is(err, ErrReported):
		return ExitFailed
	case misused:
		s.Err.Line("%s: %s", term.Red("error"), err)
		return ExitUsage
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted; what the server has begun goes on")
	}
	refusal, refused := errors.AsType[*api.Refusal](err)
	if refused {
		s.issues(refusal.Issues)
	} else {
		s.Err.Line("%s: %s", term.Red("error"), err)
		refusal = &api.Refusal{Message: err.Error(), Issues: []model.Issue{}}
	}
	if s.JSON {
		_ = s.Out.JSON(refusal) // the exit status reports the failure in any case
	}
	return ExitFailed
}

func (s *Session) issues(issues []model.Issue) {
	for _, issue := range issues {
		s.Err.Issue(issue, nil)
	}
}

// answer prints a result: as JSON with --json, and otherwise by calling show. It returns ErrReported if fine is false.
func answer[Result any](s *Session, result Result, fine bool, show func()) error {
	if !s.JSON {
		show()
	} else if err := s.Out.JSON(result); err != nil {
		return err
	}
	if !fine {
		return ErrReported
	}
	return nil
}
