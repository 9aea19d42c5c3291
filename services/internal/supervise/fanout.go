package supervise

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
)

// largeFanOut is the number of roots in one window or pass above which operators get a notification.
const largeFanOut = 200_000

// NoteFanOut measures how many roots the links of one window or pass have led to. id tells that window or pass from all others.
func (j *Job) NoteFanOut(ctx context.Context, roots int, id string) {
	j.Metrics.FanoutRoots.Observe(float64(roots))
	if roots > largeFanOut {
		j.Notify(ctx, model.FanoutLarge.Issue("one window of changes touched %d documents, which are read in pages", roots), id)
	}
}
