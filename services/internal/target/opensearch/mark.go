package opensearch

import (
	"context"
	"fmt"

	"github.com/rootstream/rootstream/services/internal/target"
)

const markVersion = 1

// A mark is the content of a target.Mark.
type mark struct {
	// Index is the incarnation of the index that readers use.
	Index string `json:"index"`
}

// Mark implements target.Marker. A switch to a replacement changes the mark, and is no loss.
func (d *destination) Mark(ctx context.Context, earlier target.Mark) (now target.Mark, loss string, err error) {
	was, err := target.DecodeMark[mark](earlier, markVersion)
	if err != nil {
		return "", "", err
	}
	found, err := d.describe(ctx)
	if err != nil {
		return "", "", err
	}
	live := found.live
	if was.Index != "" && was.Index != live.incarnation() && was.Index != live.origin().Replaces {
		loss = fmt.Sprintf("the index %s is not the one that was written: it was created anew or restored, or is in another cluster", d.name)
	}
	now, err = target.NewMark(markVersion, mark{Index: live.incarnation()})
	return now, loss, err
}

// Created implements target.Creator.
func (d *destination) Created(ctx context.Context) (bool, error) {
	found, err := d.describe(ctx)
	return err == nil && found.live.form != "" && found.live.origin().Entity == d.entityID, err
}
