package deriver

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A failedSearch records that some links of a window could not be followed to their roots.
type failedSearch struct {
	err error
	// removing is set if one of those links may have removed a root.
	removing bool
}

// refreshInstead asks for a refresh of every document if a search of the window has failed. It is called after the delete guard has
// passed the window, so that a held window does not ask at each try, and before the window's barrier is published.
func (d *deriver) refreshInstead(ctx context.Context) error {
	if d.failed.err == nil {
		return nil
	}
	if err := d.job.Env.Store.AskRefresh(ctx, d.job.View.ID(), time.Time{}, d.failed.removing); err != nil {
		return err
	}
	if !d.toldOfSearch {
		d.toldOfSearch = true
		issue := model.SearchFailed.Issue("every document is read again, because %v", d.failed.err)
		d.job.Notify(ctx, issue, fmt.Sprint(d.job.View.Run.Epoch))
	}
	return nil
}
