package connect

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	// Timeout is how long a source or target has to answer at all.
	Timeout = 20 * time.Second
	// AskTimeout limits a request to a source's catalog or to a target, since a caller is waiting for the answer.
	AskTimeout = 2 * time.Minute
)

// Source returns a pipeline's source. If p has the stored settings, this is the connection that the process shares.
// Otherwise it is a new connection, which release closes.
func (s *Servers) Source(p *model.Pipeline) (src source.Source, release func(), err error) {
	if p.Source == nil {
		return nil, nil, api.Refuse(api.NoAgent(p, "source"))
	}
	if stored, ok := s.Config.FindPipeline(p.ID); ok && sameButForLimits(stored.Source, *p.Source) {
		src, err = s.Connections.Source(stored)
		return src, func() {}, err
	}
	src, err = s.Connections.OpenSource(*p.Source)
	return src, func() { _ = src.Close() }, err // nothing was written
}

// Target returns a pipeline's target, which is shared or new by the same rule as in Source.
func (s *Servers) Target(p *model.Pipeline) (t target.Target, release func(), err error) {
	if p.Target == nil {
		return nil, nil, api.Refuse(api.NoAgent(p, "target"))
	}
	if stored, ok := s.Config.FindPipeline(p.ID); ok && Same(stored.Target, p.Target) {
		t, err = s.Connections.Target(p)
		return t, func() {}, err
	}
	t, err = s.Connections.OpenTarget(*p.Target)
	return t, func() { _ = t.Close() }, err // nothing was written
}

// Same reports whether two connections are both set, and have equal settings.
func Same[T comparable](a, b *T) bool { return a != nil && b != nil && *a == *b }

// sameButForLimits compares two sources, ignoring their limits. A change of limits must not open a second pool, since the
// two pools together could exceed the limit on connections.
func sameButForLimits(stored *model.Source, asked model.Source) bool {
	if stored != nil {
		asked.Limits = stored.Limits
	}
	return Same(stored, &asked)
}

// AskSource calls ask with a pipeline's source, and turns its failure into a refusal. No data access policy applies.
func (s *Servers) AskSource(ctx context.Context, p *model.Pipeline, ask func(context.Context, source.Source) error) error {
	src, release, err := s.Source(p)
	if err != nil {
		return SourceRefusal(err)
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	if err := ask(ctx, src); err != nil {
		return SourceRefusal(err)
	}
	return nil
}

// Ping waits at most Timeout for a source or a target to answer.
func Ping(ctx context.Context, connection interface{ Ping(context.Context) error }) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return connection.Ping(ctx)
}

// PingSource checks that a pipeline's source answers.
func (s *Servers) PingSource(ctx context.Context, p *model.Pipeline) error {
	src, release, err := s.Source(p)
	if err != nil {
		return err
	}
	defer release()
	return Ping(ctx, src)
}

// PingTarget checks that a pipeline's target answers.
func (s *Servers) PingTarget(ctx context.Context, p *model.Pipeline) error {
	t, release, err := s.Target(p)
	if err != nil {
		return err
	}
	defer release()
	return Ping(ctx, t)
}

// Analyse describes a saved entity against its pipeline's source, for the
// service's own use: no policy applies.
func (s *Servers) Analyse(ctx context.Context, v store.View) (analysis *query.Analysis, err error) {
	o := source.DescribeOptions{EnableCapture: v.Pipeline.Source.EnableCapture, Running: v.RunningPlan()}
	err = s.AskSource(ctx, v.Pipeline, func(ctx context.Context, src source.Source) error {
		analysis, err = source.Describe(ctx, src, &v.Entity.Definition, o)
		return err
	})
	return analysis, err
}
