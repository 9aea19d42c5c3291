package schemawatch

import (
	"context"
	"errors"
	"testing"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// speaking is a source whose tables never change. No server of the tests can change a running pool's language.
type speaking struct {
	source.Source
	source.Surveyor
	language string
}

func (speaking) Refresh(...model.TableName)                                 {}
func (speaking) Version(context.Context, []model.TableName) (string, error) { return "", nil }
func (s speaking) SessionSettings(context.Context) (string, error)          { return s.language, nil }

func TestAnotherLanguageHasTheEntitySetUpAgain(t *testing.T) {
	run := &store.Run{Surroundings: drift.Surroundings{Settings: "us_english"}}
	for language, want := range map[string]error{"us_english": nil, "Deutsch": failure.ErrSetUpAgain} {
		if got := (Watcher{Source: speaking{language: language}, Run: run}).Check(t.Context()); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", language, got, want)
		}
	}
}
