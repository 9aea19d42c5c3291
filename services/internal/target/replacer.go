package target

import (
	"context"
	"errors"
)

// A Replacer is a Destination that cannot change its form in place, as a search index cannot change its mapping. It fills a
// replacement beside the place that readers use, and then switches them over.
//
// The target's own server records which replacement there is. Every Write that begins after a replacement was made goes to both
// places, whichever process makes it and whatever spec that process has. So a sweep that begins after that time fills it.
type Replacer interface {
	// Replacement returns the name of the replacement that the spec calls for, or "" if the present place has the right form.
	// It creates the replacement if there is none, and drops one that has another form. A name is never used twice.
	Replacement(ctx context.Context) (name string, err error)
	// Switch gives readers the replacement, in one step. If that lacks documents which readers have now, it changes nothing and
	// returns the ids of some of them. It fails with ErrReplacementGone if there is no replacement of that name.
	Switch(ctx context.Context, name string) (lacking []string, err error)
	// DropReplaced drops the places that readers used before a Switch. Their reads that are under way then fail.
	DropReplaced(ctx context.Context) error
	// Abandon drops everything but the place that readers use.
	Abandon(ctx context.Context) error
}

// ErrReplacementGone means that a replacement has been dropped, or has been switched to already.
var ErrReplacementGone = errors.New("the replacement is gone")

// A Searched is a Destination whose searches see a write only some time after it is durable.
type Searched interface {
	// MakeSearchable returns once searches see every write that ended before the call.
	MakeSearchable(ctx context.Context) error
}
