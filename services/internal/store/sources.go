package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// Sources are the databases that an entity has been set up on. Its capture writes them.
type Sources struct {
	// Current is the database that the entity's documents come from.
	Current SourceUse `json:"current"`
	// Former are the databases that the entity has moved away from, the oldest first.
	Former []SourceUse `json:"former,omitempty"`
}

// A SourceUse is one database, and how it was reached.
type SourceUse struct {
	Settings model.Source `json:"settings"`
	// Identity is the database's identity when it was last seen. It is unknown if the database has never been asked.
	Identity model.Identity `json:"identity,omitzero"`
	// Tables lists every table whose changes the entity has followed in this database.
	Tables []model.TableName `json:"tables,omitempty"`
	// Baselines say how the tables that Rootstream may have altered in this database were set up before.
	Baselines []model.Baseline `json:"baselines,omitempty"`
	// Inherited are the ids of the entity and its reader before it was restored from a backup. Each is listed until it is
	// released, or is found to be in use by another deployment.
	Inherited []string `json:"inherited,omitempty"`
	// Released is set once a former database keeps no changes for the entity.
	Released bool `json:"released,omitempty"`
}

// AddBaselines keeps the oldest baseline of each table, and reports whether that changed anything.
func (u *SourceUse) AddBaselines(baselines ...model.Baseline) (changed bool) {
	u.Baselines = slices.Clone(u.Baselines)
	for _, added := range baselines {
		i := slices.IndexFunc(u.Baselines, func(known model.Baseline) bool { return known.Table == added.Table })
		switch {
		case i < 0:
			u.Baselines = append(u.Baselines, added)
			changed = true
		case added.At.Before(u.Baselines[i].At):
			u.Baselines[i] = added
			changed = true
		}
	}
	return changed
}

// A SourceConsent is an operator's confirmation that an entity is to be copied from another database.
type SourceConsent struct {
	Identity model.Identity `json:"identity"`
	// Start is the serial of the start that takes the snapshot.
	Start uint64 `json:"start"`
}

// Pending reports whether the consent exists and its start has not been set up yet. The run may be nil.
func (c *SourceConsent) Pending(run *Run) bool {
	return c != nil && (run == nil || c.Start > run.Start())
}

// Allows reports whether the consent is pending, and is for that database.
func (c *SourceConsent) Allows(now model.Identity, run *Run) bool {
	return c.Pending(run) && now.Continues(c.Identity)
}

// SubscriptionID is the id under which a source knows the entity. The first release kept the entity's changes under it.
func (v View) SubscriptionID() string { return cmp.Or(v.Entity.Subscription, v.ID()) }

// UsedSources returns a copy of the entity's sources, with the tables of its run added. Until a capture has stored any,
// the current source is assumed to be the pipeline's.
func (v View) UsedSources() Sources {
	used := Sources{Current: SourceUse{Settings: *v.Pipeline.Source}}
	if v.Sources != nil {
		used = Sources{Current: v.Sources.Current, Former: slices.Clone(v.Sources.Former)}
	}
	used.Current.Tables = slices.Clone(used.Current.Tables)
	if v.Run != nil {
		for _, table := range v.Run.Plan.Tables {
			used.Current.Tables = lists.AppendNew(used.Current.Tables, table.Name)
		}
	}
	return used
}

// MoveTo makes a database the current source. The previous one is added to Former, unless it is certainly the same
// database.
func (s *Sources) MoveTo(settings model.Source, now model.Identity) {
	was := s.Current
	sameAddress := was.Settings.SameAddress(&settings)
	sameByIdentity := now.Continues(was.Identity) && (sameAddress || now.SameServer(was.Identity))
	same := sameByIdentity || sameAddress && !was.Identity.Known()
	if !same {
		s.Former = slices.DeleteFunc(s.Former, func(f SourceUse) bool {
			return f.Settings.URL == was.Settings.URL && was.Identity.Continues(f.Identity)
		})
		s.Former = append(s.Former, was)
	}
	s.Current = SourceUse{Settings: settings, Identity: now, Tables: was.Tables, Inherited: was.Inherited}
	// Another address that leads to the same database, as after a failover, has the tables as Rootstream left them.
	if same || now.Continues(was.Identity) {
		s.Current.Baselines = was.Baselines
	}
}

// KeepBaselines adds baselines to an entity's current source, which must have been stored.
func (s *Store) KeepBaselines(ctx context.Context, entityID string, baselines []model.Baseline) error {
	_, err := s.Sources.Update(ctx, entityID, func(stored *Sources) error {
		if !stored.Current.AddBaselines(baselines...) {
			return Unchanged
		}
		return nil
	})
	return err
}

func (v *vault) sealSources(s *Sources) (*Sources, error) { return mapURLs(*s, v.seal) }

func (v *vault) unsealSources(sealed *Sources) (*Sources, error) {
	s, err := mapURLs(*sealed, v.unseal)
	if err != nil {
		return nil, err
	}
	for i := range s.Former {
		if err := v.connectors.BindSource(&s.Former[i].Settings); err != nil {
			return nil, err
		}
	}
	return s, v.connectors.BindSource(&s.Current.Settings)
}

// mapURLs gives a copy of the sources with each URL passed through f.
func mapURLs(s Sources, f func(string) (string, error)) (_ *Sources, err error) {
	s.Former = slices.Clone(s.Former)
	urls := []*string{&s.Current.Settings.URL}
	for i := range s.Former {
		urls = append(urls, &s.Former[i].Settings.URL)
	}
	for _, url := range urls {
		if *url, err = f(*url); err != nil {
			return nil, err
		}
	}
	return &s, nil
}
