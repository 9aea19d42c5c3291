package catalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// The replica identities that name no index, as ALTER TABLE spells them.
const (
	identityDefault = "DEFAULT"
	identityNothing = "NOTHING"
	identityFull    = "FULL"
)

// An IdentityChange gives one leaf another replica identity.
type IdentityChange struct {
	Leaf Leaf
	// To is the identity, as ALTER TABLE spells it.
	To string
}

// ToFull reports whether the leaf will log the old value of every column.
func (c IdentityChange) ToFull() bool { return c.To == identityFull }

// Statement makes the change.
func (c IdentityChange) Statement() string {
	return "ALTER TABLE " + query.Postgres.QuoteTable(c.Leaf.Name) + " REPLICA IDENTITY " + c.To + ";"
}

// HasIdentity reports whether the leaf can be updated while it is published.
func (l Leaf) HasIdentity() bool { return l.Full || len(l.Identity) > 0 }

// MaySetIdentity reports whether Rootstream gives the table the replica identity that a model needs.
func (c *Catalog) MaySetIdentity(s connection.Server, r *Relation) bool {
	// FULL takes in every column, which fails the table's writes if a publication does not send one of them.
	fullFails := len(r.Narrow) > 0 || slices.ContainsFunc(r.Columns, func(a Attribute) bool { return a.Virtual })
	// Somebody who has chosen NOTHING wants no old values in the WAL.
	barred := func(l Leaf) bool { return !l.Full && !l.Alterable || l.Setting == identityNothing }
	if !c.mayPublish || !r.Owned || s.Replica || fullFails || slices.ContainsFunc(r.Leaves, barred) {
		return false
	}
	later := *r
	later.Leaves = slices.Clone(r.Leaves)
	for i := range later.Leaves {
		later.Leaves[i].Full = true
	}
	return later.Obstacle(s) == ""
}

// IdentityChanges returns the least changes after which the table can be published, and logs the old values of the columns.
func (r *Relation) IdentityChanges(columns []string) (changes []IdentityChange) {
	for _, l := range r.Leaves {
		if l.Full || l.HasIdentity() && containsAll(l.Identity, columns) {
			continue
		}
		change := IdentityChange{Leaf: l, To: identityFull}
		if index, found := r.identityIndex(l, columns); found {
			change.To = "USING INDEX " + query.Postgres.Quote(index)
		}
		changes = append(changes, change)
	}
	return changes
}

// FullIdentityChanges returns the changes after which every leaf has REPLICA IDENTITY FULL.
func (r *Relation) FullIdentityChanges() (changes []IdentityChange) {
	for _, l := range r.Leaves {
		if !l.Full {
			changes = append(changes, IdentityChange{Leaf: l, To: identityFull})
		}
	}
	return changes
}

// identityIndex finds the narrowest unique constraint that can replace a leaf's default identity, and keeps that identity's columns.
//
// A published table's writes fail once its identity index is dropped. So a mere index will not do, which somebody may drop as
// redundant. Nor will any, if there are other subscribers: they may take the identity for the table's key, and Rootstream
// could not take the table out of their publications.
func (r *Relation) identityIndex(l Leaf, columns []string) (name string, found bool) {
	if l.Setting != identityDefault || r.OtherSubscribers {
		return "", false
	}
	suitable := slices.DeleteFunc(slices.Clone(l.Constraints), func(c UniqueConstraint) bool {
		return !containsAll(c.Columns, columns) || !containsAll(c.Columns, l.Identity)
	})
	if len(suitable) == 0 {
		return "", false
	}
	return slices.MinFunc(suitable, func(a, b UniqueConstraint) int { return len(a.Columns) - len(b.Columns) }).Index, true
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}

// identitySettings records the leaves whose identity is not the default, as a model.Baseline's Settings.
func (r *Relation) identitySettings() string {
	settings := map[string]string{}
	for _, l := range r.Leaves {
		if l.Setting != identityDefault {
			settings[query.Postgres.QuoteTable(l.Name)] = l.Setting
		}
	}
	text, _ := json.Marshal(settings) // strings only
	return string(text)
}

// IdentityUndo returns the changes that take back what Rootstream has set since a baseline.
func (r *Relation) IdentityUndo(baseline model.Baseline) (changes []IdentityChange, err error) {
	var before map[string]string
	if err := json.Unmarshal([]byte(baseline.Settings), &before); err != nil {
		return nil, fmt.Errorf("reading the earlier replica identity of %s: %w", baseline.Table, err)
	}
	for _, l := range r.Leaves {
		was, listed := before[query.Postgres.QuoteTable(l.Name)]
		if !listed {
			was = identityDefault
		}
		// Rootstream only ever widens an identity.
		widened := l.Full && was != identityFull || was == identityDefault && l.Setting != was && l.Setting != identityNothing
		if widened {
			changes = append(changes, IdentityChange{Leaf: l, To: was})
		}
	}
	return changes, nil
}

// replicaIdentity describes a table's identity for a query.Capture.
func (c *Catalog) replicaIdentity(s connection.Server, r *Relation) *query.ReplicaIdentity {
	advise := r.warnOfNewPartitions
	if c.KeepsFull(s, r) {
		advise = func([]string) []model.Issue { return r.announceFull() }
	} else if c.MaySetIdentity(s, r) {
		advise = r.announceIdentity
	}
	return &query.ReplicaIdentity{Settings: r.identitySettings(), Advise: advise}
}

// lackedByNewPartitions returns those of the columns whose old values a new partition does not log.
func (r *Relation) lackedByNewPartitions(columns []string) []string {
	if !r.IsPartitioned() {
		return nil
	}
	var key []string
	if i := slices.IndexFunc(r.Indexes, func(x Index) bool { return x.Primary }); i >= 0 {
		key = r.Indexes[i].Columns
	}
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(key, name) })
}

// announceFull says that Rootstream sets REPLICA IDENTITY FULL in place of the guard.
func (r *Relation) announceFull() []model.Issue {
	where := r.Name.String()
	if r.IsPartitioned() {
		where = "each partition of " + where + ", also on each new one"
	} else if len(r.FullIdentityChanges()) == 0 {
		return nil
	}
	issue := model.SetsReplicaIdentity.Issue("Rootstream sets REPLICA IDENTITY FULL on %s, "+
		"so that its updates and deletes keep working if it loses its key", where)
	return []model.Issue{issue.WithHint("%s A superuser who runs the script of `rootstream plan --sql` first adds an event trigger, "+
		"which does the same at no cost in WAL.", issue.Hint)}
}

func (r *Relation) announceIdentity(columns []string) []model.Issue {
	if len(columns) == 0 {
		return nil
	}
	changes := r.IdentityChanges(columns)
	var what []string
	switch {
	case len(changes) == 0:
	case !r.IsPartitioned():
		what = append(what, changes[0].To+" on "+r.Name.String())
	default:
		var kinds []string
		for _, change := range changes {
			kind, _, _ := strings.Cut(change.To, ` "`)
			kinds = lists.AppendNew(kinds, kind)
		}
		what = append(what, fmt.Sprintf("%s on %d of the partitions of %s", strings.Join(kinds, " or "), len(changes), r.Name))
	}
	if len(r.lackedByNewPartitions(columns)) > 0 {
		what = append(what, "on each new partition of "+r.Name.String())
	}
	if what == nil {
		return nil
	}
	return []model.Issue{model.SetsReplicaIdentity.Issue("Rootstream sets REPLICA IDENTITY %s, so that the log gives the old value of %s",
		strings.Join(what, " and "), strings.Join(columns, ", "))}
}

func (r *Relation) warnOfNewPartitions(columns []string) []model.Issue {
	lacked := r.lackedByNewPartitions(columns)
	if len(lacked) == 0 {
		return nil
	}
	return []model.Issue{model.NewPartitionsNeedIdentity.Issue("a new partition of %s will not log the old value of %s, "+
		"and stops the entity until it does", r.Name, strings.Join(lacked, ", "))}
}
