package setup

import (
	"context"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// survey reads the settings and the functions that a Query entity's documents depend on. If there is no analysis, it reads the
// functions of the last plan.
func (p planner) survey(ctx context.Context, analysis *query.Analysis) (now drift.Surroundings, err error) {
	surveyor, surveys := p.source.(source.Surveyor)
	if d := p.job.Definition(); !surveys || d.Table != nil || d.SnapshotOnly {
		return now, nil
	}
	settings, err := surveyor.SessionSettings(ctx)
	if err != nil {
		return now, failure.OfSource(err)
	}
	now.Settings = settings
	names := p.record.run.Surroundings.FunctionNames()
	if analysis != nil {
		names = analysis.Called
	}
	if len(names) == 0 {
		return now, nil
	}
	texts, err := surveyor.FunctionTexts(ctx, names)
	if err != nil {
		return now, failure.OfSource(err)
	}
	now.Functions = drift.RecordFunctions(names, texts)
	return now, nil
}
