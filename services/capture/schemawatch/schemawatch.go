// Package schemawatch notices that a table which an entity reads has changed. The package setup judges the change.
package schemawatch

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// checkEvery is how often the source's catalog is asked whether a table has changed.
const checkEvery = 2 * time.Second

// settingsEvery is how often the source is asked whether the settings of its sessions have changed.
const settingsEvery = time.Minute

// A Watcher watches the tables of one run.
type Watcher struct {
	Job    *supervise.Job
	Source source.Source
	Run    *store.Run
	// Version is the version of the source's catalog from which the run's plan was made.
	Version string
}

// Periodic polls the catalog, and fails with failure.ErrSetUpAgain when a table that the entity reads has changed.
func (w Watcher) Periodic() periodic.Check {
	settingsChecked := time.Now()
	run := func(ctx context.Context) error {
		version, err := w.Source.Version(ctx, w.Run.Plan.Reads)
		changed := version != w.Version
		if err == nil && !changed {
			changed, err = w.functionsChanged(ctx)
		}
		if err == nil && !changed && time.Since(settingsChecked) > settingsEvery {
			settingsChecked = time.Now()
			changed, err = w.settingsChanged(ctx)
		}
		return w.verdict(changed, err)
	}
	return periodic.Check{Run: run, Every: checkEvery, OnTicks: true, Delayed: true}
}

// Duty is like Periodic, but looks at once when asked by an assembler, which writes nothing after it has noticed a change.
func (w Watcher) Duty() supervise.Duty {
	var answered uint64
	answer := func(ctx context.Context, view store.View) error {
		answered = view.Requests.Catalog
		lookup := func(names []query.Name) (query.Catalog, error) { return w.Source.Lookup(ctx, names, nil) }
		return w.verdict(drift.Outdated(w.Run.Tables, lookup))
	}
	return supervise.Duty{Due: func(v store.View) bool { return v.Requests.Catalog > answered }, Do: answer}
}

func (w Watcher) verdict(changed bool, err error) error {
	if err != nil {
		// If the source is unreachable, the workers that read it report that.
		w.Job.Log.Debug().Err(err).Msg("could not ask the source about its catalog")
	} else if changed {
		return failure.ErrSetUpAgain
	}
	return nil
}

// Watch runs both Periodic and Duty, for an entity that is still being set up.
func (w Watcher) Watch(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	awaitCheck := periodic.Start(ctx, w.Job.Streams, []periodic.Check{w.Periodic()}, fail)
	fail(w.Job.Attend(ctx, w.Duty()))
	awaitCheck()
	return context.Cause(ctx)
}

// Check gives failure.ErrSetUpAgain if a change to one of the run's tables or functions was committed before the call, or if
// the source's sessions have other settings.
func (w Watcher) Check(ctx context.Context) error {
	if err := CheckVersion(ctx, w.Source, w.Run.Plan.Reads, w.Version); err != nil {
		return err
	}
	changed, err := w.functionsChanged(ctx)
	if err == nil && !changed {
		changed, err = w.settingsChanged(ctx)
	}
	if changed {
		return failure.ErrSetUpAgain
	}
	return failure.OfSource(err)
}

// functionsChanged reports whether a function that the entity calls has been redefined. Batches do not wait for this check. The
// comparison that follows it corrects what they have written meanwhile.
func (w Watcher) functionsChanged(ctx context.Context) (bool, error) {
	surveyor, surveys := w.Source.(source.Surveyor)
	names := w.Run.Surroundings.FunctionNames()
	if !surveys || len(names) == 0 {
		return false, nil
	}
	texts, err := surveyor.FunctionTexts(ctx, names)
	return err == nil && !slices.Equal(drift.RecordFunctions(names, texts), w.Run.Surroundings.Functions), err
}

// settingsChanged reports whether the source now gives a session other settings than the run has recorded.
func (w Watcher) settingsChanged(ctx context.Context) (bool, error) {
	surveyor, surveys := w.Source.(source.Surveyor)
	if !surveys || w.Run.Surroundings.Settings == "" {
		return false, nil
	}
	settings, err := surveyor.SessionSettings(ctx)
	return err == nil && settings != w.Run.Surroundings.Settings, err
}

// CheckVersion returns failure.ErrSetUpAgain if any of the tables has changed since the catalog version known.
func CheckVersion(ctx context.Context, src source.Source, tables []model.TableName, known string) error {
	src.Refresh(tables...)
	version, err := src.Version(ctx, tables)
	if err == nil && version != known {
		return failure.ErrSetUpAgain
	}
	return failure.OfSource(err)
}

// Explain checks whether a schema change caused an error about missing before images. If so, it returns failure.ErrSetUpAgain, so
// that the change is reported in place of the error. It returns other errors unchanged.
func (w Watcher) Explain(ctx context.Context, err error) error {
	if model.HasCode(err, model.SourceWithoutBeforeImages) {
		if changed := w.Check(ctx); changed != nil {
			return changed
		}
	}
	return err
}
