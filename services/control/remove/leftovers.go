package remove

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A formerSource is one database that deleted entities have used.
type formerSource struct {
	// used identifies the database, and lists the tables of all those entities.
	used store.SourceUse
	// subscribed has the ids of the subscriptions that the database may still keep changes for.
	subscribed []string
	// readers has, by pipeline id, the log readers of those subscriptions. One is released once it has no entity there.
	readers map[string]string
	// inherited has the subscriptions that the entities had before a restore, which another deployment may be reading.
	inherited []string
	// neverRan has the deleted entities whose tables a DBA may have prepared in vain.
	neverRan []store.View
	// reads has the tables of the remaining entities, by id, if the database has been asked.
	reads map[string][]model.TableName
}

// FormerSources gathers the databases of entities while they are being deleted.
type FormerSources []*formerSource

func (all *FormerSources) of(used store.SourceUse) *formerSource {
	for _, d := range *all {
		known := d.used.Identity.Known() && used.Identity.Known()
		if d.used.Settings.URL == used.Settings.URL && (!known || d.used.Identity.Continues(used.Identity)) {
			d.used.Tables = lists.AppendNew(d.used.Tables, used.Tables...)
			d.used.AddBaselines(used.Baselines...)
			return d
		}
	}
	*all = append(*all, &formerSource{used: used, readers: map[string]string{}})
	return (*all)[len(*all)-1]
}

// add notes every database that an entity has used. freed says whether the entity has been unsubscribed from its pipeline's source.
func (all *FormerSources) add(v store.View, freed bool) {
	sources := v.UsedSources()
	neverRan := v.Run == nil && !v.Entity.Definition.SnapshotOnly
	if neverRan {
		// A DBA may have prepared the tables of an entity that never ran.
		sources.Current.Tables = lists.AppendNew(sources.Current.Tables, examine.ReadsOf(v)...)
	}
	sources.Current.Released = freed && !pointsElsewhere(v)
	for _, used := range append(sources.Former, sources.Current) {
		if d := all.of(used); !used.Released && v.Entity.Starts().Serial > 0 {
			d.subscribed = lists.AppendNew(d.subscribed, v.SubscriptionID())
			d.readers[v.Pipeline.ID] = v.ReaderID()
			d.inherited = lists.AppendNew(d.inherited, used.Inherited...)
		}
	}
	current := all.of(sources.Current)
	current.inherited = lists.AppendNew(current.inherited, sources.Current.Inherited...)
	if neverRan {
		current.neverRan = append(current.neverRan, v)
	}
}

// pointsElsewhere reports whether the pipeline's URL may not lead to the database that has an entity's subscription, as after a change
// of source.
func pointsElsewhere(v store.View) bool {
	return v.Fault != nil && v.Fault.Issue.Code == model.SourceChanged || v.UsedSources().Current.Settings.URL != v.Pipeline.Source.URL
}

// addIdleReaders lists as subscribed the readers that no remaining entity needs in a database.
func (s *Service) addIdleReaders(d *formerSource) {
	for _, v := range s.remainingOn(d) {
		if v.Entity.Starts().Serial > 0 {
			delete(d.readers, v.Pipeline.ID)
		}
	}
	d.subscribed = append(slices.Sorted(maps.Values(d.readers)), d.subscribed...)
}

// CleanUpSources releases what the databases still keep for deleted entities, and lists what only a person can remove.
func (s *Service) CleanUpSources(ctx context.Context, all FormerSources) (leftovers []api.Leftover) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connect.AskTimeout)
	defer cancel()
	for _, d := range all {
		s.addIdleReaders(d)
		var found []source.Leftover
		var use string
		err := s.Connections.Visit(ctx, d.used, func(src source.Source, now model.Identity) (err error) {
			d.used.Identity = now
			for len(d.subscribed) > 0 {
				if err := src.Release(ctx, d.subscribed[0]); err != nil {
					return err
				}
				d.subscribed = d.subscribed[1:]
			}
			if _, err := source.ReleaseIdle(ctx, src, d.inherited); err != nil {
				return err
			}
			d.inherited = nil
			s.lookBehindViews(ctx, src, d)
			d.used.Tables = resolved(ctx, src, d.used.Tables)
			found, err = src.Leftovers(ctx, s.unused(d))
			if err != nil {
				return err
			}
			if chooser, ok := src.(source.DatabaseChooser); ok && len(found) > 0 {
				use, err = chooser.UseDatabase(ctx)
			}
			return err
		})
		if err != nil {
			found = s.possibleLeftovers(d)
		}
		s.passBaselinesOn(ctx, d)
		if len(found) == 0 {
			continue
		}
		leftover := api.Leftover{Database: d.used.Identity.String(), SQL: []string{}, Unasked: err != nil}
		if use != "" {
			leftover.SQL = append(leftover.SQL, use)
		}
		for _, object := range found {
			leftover.Objects = append(leftover.Objects, object.What)
			leftover.SQL = append(leftover.SQL, object.SQL...)
		}
		leftovers = append(leftovers, leftover)
	}
	return leftovers
}

// lookBehindViews asks the database for the tables behind the views of entities that have not run, whether deleted or remaining.
func (s *Service) lookBehindViews(ctx context.Context, src source.Source, d *formerSource) {
	for _, v := range d.neverRan {
		d.used.Tables = lists.AppendNew(d.used.Tables, examine.ReadsIn(ctx, src, v)...)
	}
	d.reads = map[string][]model.TableName{}
	for _, v := range s.remainingOn(d) {
		d.reads[v.ID()] = examine.ReadsIn(ctx, src, v)
	}
}

// resolved spells table names as the catalog does. A name that the catalog does not have stays as it is.
func resolved(ctx context.Context, src source.Source, tables []model.TableName) (names []model.TableName) {
	asked := lists.Map(tables, func(table model.TableName) query.Name { return query.Name(table) })
	catalog, err := src.Lookup(ctx, asked, nil)
	if err != nil {
		return tables
	}
	for i, name := range asked {
		if table := catalog.Tables[name]; table != nil {
			names = lists.AppendNew(names, table.Name)
		} else {
			names = lists.AppendNew(names, tables[i])
		}
	}
	return names
}

func (s *Service) possibleLeftovers(d *formerSource) []source.Leftover {
	src, err := s.Connections.OpenSource(d.used.Settings)
	if err != nil {
		return nil // Settings that cannot work have set nothing up.
	}
	defer src.Close()
	return src.PossibleLeftovers(s.unused(d))
}

// unused describes what the deleted entities no longer need in a database. It leaves out the tables that a remaining entity
// may read there. In case of doubt, a table counts as in use.
func (s *Service) unused(d *formerSource) source.Departure {
	left := source.Departure{Tables: slices.Clone(d.used.Tables), Last: true, Subscribed: slices.Concat(d.subscribed, d.inherited)}
	left.Baselines = slices.Clone(d.used.Baselines)
	for _, v := range s.remainingOn(d) {
		left.Last = false
		reads := d.readBy(v)
		left.Tables = slices.DeleteFunc(left.Tables, reads)
		left.Baselines = slices.DeleteFunc(left.Baselines, func(b model.Baseline) bool { return reads(b.Table) })
	}
	return left
}

// remainingOn returns the entities that may still read a database.
func (s *Service) remainingOn(d *formerSource) (remaining []store.View) {
	for _, v := range s.Mirror.Views() {
		theirs := v.UsedSources().Current.Identity
		otherKind := v.Pipeline.Source.Kind.Dialect != d.used.Settings.Kind.Dialect
		otherDatabase := theirs.Known() && d.used.Identity.Known() && !theirs.Continues(d.used.Identity)
		if !otherKind && !otherDatabase {
			remaining = append(remaining, v)
		}
	}
	return remaining
}

// readBy returns a function that reports whether an entity may read a table.
func (d *formerSource) readBy(v store.View) func(model.TableName) bool {
	reads := slices.Concat(examine.ReadsOf(v), d.reads[v.ID()])
	return func(table model.TableName) bool {
		return slices.ContainsFunc(reads, func(read model.TableName) bool {
			return strings.EqualFold(table.Name, read.Name) && (read.Schema == "" || strings.EqualFold(table.Schema, read.Schema))
		})
	}
}

// passBaselinesOn gives the deleted entities' baselines to those that still read the tables. Deleting the last of them then lists what
// Rootstream has altered.
func (s *Service) passBaselinesOn(ctx context.Context, d *formerSource) {
	for _, v := range s.remainingOn(d) {
		reads := d.readBy(v)
		shared := slices.DeleteFunc(slices.Clone(d.used.Baselines), func(b model.Baseline) bool { return !reads(b.Table) })
		if len(shared) > 0 && v.Sources != nil {
			_ = s.Store.KeepBaselines(ctx, v.ID(), shared) // The deletion is done, and a failure only shortens a later list.
		}
	}
}
