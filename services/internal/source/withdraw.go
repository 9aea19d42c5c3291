package source

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Withdrawer is a source in which an entity's subscription can start to make the application's
// writes fail. While a Log is open, it withdraws the affected tables by itself.
type Withdrawer interface {
	// Withdraw takes the subscription's tables whose writes fail out of what its reader follows, and returns an issue for each.
	// The logs of all the reader's entities that follow such a table then have a gap. It sees at least what the last Catalog.Refresh shows.
	Withdraw(ctx context.Context, s Subscription) ([]model.Issue, error)
}
