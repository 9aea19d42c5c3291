package changelog

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// LeaveSecondInstance implements source.SecondInstanceDropper.
func (f *Follower) LeaveSecondInstance(ctx context.Context, table model.TableName, at source.Position) (source.Position, error) {
	p, err := decodePosition(at, f.kind)
	if err != nil {
		return "", err
	}
	state, err := f.unlockedStateOf(ctx, []model.TableName{table})
	if err != nil {
		return "", err
	}
	captures := state.captures[table]
	name := quoteTable(table)
	if saved := p.Tables[name]; len(captures) == 2 && saved.isIn(captures[1]) {
		saved.captureID = captures[0].captureID
		p.Tables[name] = saved
	}
	return p.encode(), nil
}
