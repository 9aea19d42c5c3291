package source

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/query"
)

// A Surveyor is a Catalog whose statements can give other results although no table or view has changed.
type Surveyor interface {
	// SessionSettings gives the settings that results depend on and that the connector leaves to the database, such as the language
	// of month names. It follows a change of them within minutes. The text is stored, for ReadOptions.Settings.
	SessionSettings(ctx context.Context) (string, error)
	// FunctionTexts gives, for each name, a text that changes when the user's function of that name is redefined or dropped, or
	// one that it calls. It is called every few seconds, so it must be one cheap statement.
	FunctionTexts(ctx context.Context, names []query.Name) ([]string, error)
}
