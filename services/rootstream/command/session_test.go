package command

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/rootstream/term"
)

func TestOnlyYesIsConsent(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, " YES \r\n": true, "\n": false, "": false, "no\n": false, "yesterday\n": false} {
		s := &Session{In: strings.NewReader(typed), Err: term.NewPrinter(io.Discard), CanAsk: true}
		if err := (Consent{}).ask(t.Context(), s); (err == nil) != want {
			t.Errorf("%q gives %v", typed, err)
		}
	}
	piped := &Session{In: strings.NewReader("y\n"), Err: term.NewPrinter(io.Discard)}
	if (Consent{}).ask(t.Context(), piped) == nil {
		t.Error("a pipe gave consent")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestOutputThatIsLostFailsTheCommand(t *testing.T) {
	s := &Session{Out: term.NewPrinter(fullDisk{}), Err: term.NewPrinter(io.Discard)}
	s.Out.Line("pipeline: shop")
	if status := s.Exit(nil); status != ExitFailed {
		t.Errorf("the exit status is %d", status)
	}
}
