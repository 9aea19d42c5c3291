package outbox

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/messages"
)

// PublishFanOuts publishes links that were set aside as a window again, for the delete guard. The deriver sets nothing of
// it aside. passed is for messages.Window.Passed.
func (o *Outbox) PublishFanOuts(ctx context.Context, links []messages.Links, passed int64, committed time.Time) error {
	w := o.page(messages.FromFanOut, nil)
	w.Links = links
	w.Passed = passed
	_, err := o.send(ctx, w, committed)
	return err
}

// AwaitPublished is like Flush, but waits for the last barrier rather than sending another.
func (o *Outbox) AwaitPublished(ctx context.Context) error {
	issued, _ := o.barriers.Progress()
	if issued == 0 {
		return o.Flush(ctx) // an earlier session may have left windows queued
	}
	return o.Await(ctx, issued)
}
