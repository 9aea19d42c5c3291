// Package command holds the commands that call a server, and the two that need
// none: check and decode. Each is a struct of flags for kong, with a Run method.
package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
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
	// CanAsk says that a person reads Err and types In.
	CanAsk  bool
	JSON    bool
	DataDir datadir.Dir
	Token   string
	Version string
}

// ErrReported fails a command whose output has said why.
var ErrReported = errors.New("the command has reported its failure")

// A usageError is a command line that parses, and still makes no sense.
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
	refusal, refused := errors.AsType[*control.Refusal](err)
	if refused {
		s.issues(refusal.Issues)
	} else {
		s.Err.Line("%s: %s", term.Red("error"), err)
		refusal = &control.Refusal{Message: err.Error(), Issues: []model.Issue{}}
	}
	if s.JSON {
		_ = s.Out.JSON(refusal) // the status says that it failed
	}
	return ExitFailed
}

func (s *Session) issues(issues []model.Issue) {
	for _, issue := range issues {
		s.Err.Issue(issue, nil)
	}
}

// answer writes a result, as JSON or by show, and fails the command unless it is fine.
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

// Consent is the flag of a command that deletes.
type Consent struct {
	Yes bool `short:"y" help:"Delete without asking."`
}

// ask gets leave for what has just been described.
func (c Consent) ask(ctx context.Context, s *Session) error {
	if c.Yes {
		return nil
	}
	if !s.CanAsk {
		return control.Refuse(model.ConfirmationNeeded.Issue("this deletes, and there is no terminal to ask on; nothing was changed"))
	}
	fmt.Fprint(s.Err, "Go on? [y/N] ")
	reply := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.In).ReadString('\n') // no answer is a no
		reply <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-reply:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-ctx.Done():
		s.Err.Line("")
	}
	return errors.New("nothing was changed")
}

// Remote is the flag of a command that calls a server.
type Remote struct {
	URL    string `env:"ROOTSTREAM_URL" help:"The server. By default the one that uses the data directory, or else http://127.0.0.1:1717."`
	CAFile string `name:"ca-file" env:"ROOTSTREAM_CA_FILE" placeholder:"FILE" help:"The certificate that signed the server's, if the system does not know it."`
}

func (r Remote) connect(s *Session) (*client.Client, error) {
	server, err := client.New(r.URL, s.Token, s.DataDir)
	if err == nil && r.CAFile != "" {
		err = server.Trust(r.CAFile)
	}
	return server, err
}

// A name is the argument NAME.
type name struct{ client.Name }

// UnmarshalText reads pipeline or pipeline/entity.
func (n *name) UnmarshalText(text []byte) error {
	pipeline, entity, both := strings.Cut(string(text), "/")
	if strings.Trim(pipeline, ".") == "" || both && strings.Trim(entity, ".") == "" || strings.Contains(entity, "/") {
		return fmt.Errorf("%q is neither pipeline nor pipeline/entity", text)
	}
	n.Name = client.Name{Pipeline: pipeline, Entity: entity}
	return nil
}

func nameOf(entity control.EntityRef) client.Name {
	return client.Name{Pipeline: entity.Pipeline, Entity: entity.Name}
}

// entities gives the entities that a name stands for.
func (n name) entities(ctx context.Context, c *client.Client) ([]client.Name, error) {
	statuses, err := c.Status(ctx, n.Name)
	var names []client.Name
	for _, status := range statuses.Entities {
		names = append(names, nameOf(status.EntityRef))
	}
	return names, err
}
