package supervise

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// bystanderTimeout is how long to wait for a server that the present work does not depend on, such as an entity's
// former source.
const bystanderTimeout = 10 * time.Second

// Visit connects to a database that an entity has used, and calls do with it. It fails if the address now leads to
// another database.
func (c *Connections) Visit(ctx context.Context, used store.SourceUse, do func(source.Source, model.Identity) error) error {
	src, err := c.openSource(used.Settings)
	if err != nil {
		return err
	}
	defer src.Close()
	asking, cancel := context.WithTimeout(ctx, bystanderTimeout)
	defer cancel()
	now, err := src.Identify(asking)
	if err != nil {
		return err
	}
	if used.Identity.Known() && !now.Continues(used.Identity) {
		return model.SourceUnavailable.Issue("its address now leads to %s", now).Transient()
	}
	return do(src, now)
}

// SourceChange returns an issue if the database that the settings now lead to is not the one that the entity used. It
// returns nil for the same database, even after a failover or a restore.
func (c *Connections) SourceChange(ctx context.Context, used store.SourceUse, settings model.Source, now model.Identity) *model.Issue {
	changed := func(format string, args ...any) *model.Issue {
		issue := model.SourceChanged.Issue("the source is now %s, %s", now, fmt.Sprintf(format, args...))
		issue.Connection = "source"
		return &issue
	}
	if used.Identity.Known() && !now.Continues(used.Identity) {
		return changed("but the target was copied from %s", used.Identity)
	}
	if used.Settings.SameAddress(&settings) || now.SameServer(used.Identity) {
		return nil
	}
	// A physical copy looks just like a failover, except that the original database still accepts writes.
	var old model.Identity
	_ = c.Visit(ctx, used, func(_ source.Source, found model.Identity) error { // After a failover, the old server may be down.
		old = found
		return nil
	})
	switch {
	case !old.Known() && !used.Identity.Known():
		return changed("and the earlier address does not answer, so it may be another database")
	case !old.Known():
		return nil
	case !now.Continues(old):
		return changed("but the target was copied from %s", old)
	case !old.Replica && !now.SamePlace(old):
		return changed("which is a copy: the database at the earlier address still takes writes")
	}
	return nil
}

// SourceIsAdmitted reports whether the job's source is the database that the entity's capture has accepted.
func (j *Job) SourceIsAdmitted(ctx context.Context, view store.View) (bool, error) {
	if view.Sources == nil {
		return true, nil
	}
	src, err := j.Source()
	if err != nil {
		return false, err
	}
	now, err := src.Identify(ctx)
	admitted := view.Sources.Current
	return admitted.Settings.URL == j.View.Pipeline.Source.URL && now.Continues(admitted.Identity), err
}
