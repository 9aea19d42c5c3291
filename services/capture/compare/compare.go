// Package compare compares documents in the target with what the source gives now. It changes nothing.
package compare

import (
	"bytes"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Looks is how many times a root that keeps changing is compared before it is left without a verdict.
const Looks = 3

// maxFields is how many of a stale document's fields a finding names.
const maxFields = 10

// A Comparer compares one entity's documents.
type Comparer struct {
	Job         *supervise.Job
	Reader      *assemble.Assembler
	Destination target.Destination
}

// A Finding is a document that differed when it was looked at.
type Finding struct {
	assemble.Ref
	Kind syncstatus.DifferenceKind
	// Fields are the paths at which a stale document differs.
	Fields []string
}

// Refs returns the roots of the findings.
func Refs(findings []Finding) []assemble.Ref {
	return lists.Map(findings, func(f Finding) assemble.Ref { return f.Ref })
}

// Look compares the documents of the given roots with the source. It returns a finding for each document that differs, and the
// number of roots whose documents cannot be built or stored.
func (c Comparer) Look(ctx context.Context, refs []assemble.Ref) (findings []Finding, unbuildable int, err error) {
	layout := c.Reader.Layout
	for chunk := range slices.Chunk(refs, target.LookupSize) {
		stored, skipped, err := c.fetch(ctx, listing.IDs(chunk))
		if err != nil {
			return nil, 0, err
		}
		keys := lists.Map(chunk, func(ref assemble.Ref) model.Key { return ref.Key })
		err = c.Reader.Build(ctx, keys, func(i int, built document.Built) error {
			ref := chunk[i]
			// An id collision, or a document that the target cannot store, shows only in the list of skipped roots.
			refused := slices.ContainsFunc(skipped, func(s store.Skipped) bool { return s.Key == ref.Key && s.ID == ref.ID })
			switch {
			case layout.Absent(built, ref.ID):
				if stored[i] != nil && !ownedByAnother(layout, ref, stored[i]) {
					findings = append(findings, Finding{Ref: ref, Kind: syncstatus.Orphaned})
				}
			case built.Problem == nil && stored[i] != nil && c.Destination.Equal(stored[i], built.Body):
			case built.Problem != nil || refused:
				unbuildable++
			case stored[i] == nil:
				findings = append(findings, Finding{Ref: ref, Kind: syncstatus.Missing})
			default:
				findings = append(findings, Finding{Ref: ref, Kind: syncstatus.Stale, Fields: document.Diff(stored[i], built.Body, maxFields)})
			}
			return nil
		})
		if err != nil {
			return nil, 0, failure.OfSource(err)
		}
	}
	return findings, unbuildable, nil
}

// ownedByAnother reports whether a stored body belongs to another root that has the same document id.
func ownedByAnother(layout *document.Layout, ref assemble.Ref, body []byte) bool {
	owner, owned := layout.Owner(ref.ID, body)
	return owned && layout.Ambiguous() && !document.SameKey(owner, ref.Key)
}

// fetch returns the target's bodies for the ids, and the skipped roots that have one of these ids.
func (c Comparer) fetch(ctx context.Context, ids []string) (stored [][]byte, skipped []store.Skipped, err error) {
	stored, err = c.Destination.Get(ctx, ids)
	if err != nil {
		return nil, nil, failure.OfTarget(err)
	}
	skipped, err = c.Job.Env.Store.Skipped.WithIDs(ctx, c.Job.View.ID(), ids)
	return stored, skipped, err
}

// Differing returns the roots whose documents differ from the source in the parts that are in doubt. The caller writes them
// again, so Differing need not tell a stale document from one whose update is still on its way.
func (c Comparer) Differing(ctx context.Context, doubted drift.Doubt, keys []model.Key) ([]model.Key, error) {
	layout := c.Reader.Layout
	var differing []model.Key
	for chunk := range slices.Chunk(keys, target.LookupSize) {
		ids := lists.Map(chunk, layout.ID)
		stored, skipped, err := c.fetch(ctx, ids)
		if err != nil {
			return nil, err
		}
		err = c.Reader.Build(ctx, chunk, func(i int, built document.Built) error {
			var differs bool
			switch {
			case layout.Absent(built, ids[i]): // The root is gone, and its delete comes through the log.
			case built.Problem != nil || slices.ContainsFunc(skipped, func(s store.Skipped) bool { return s.ID == ids[i] }):
				differs = true // The new values may have caused a data error, or mended one.
			case stored[i] == nil:
				differs = doubted.Whole
			case doubted.Whole:
				differs = !c.Destination.Equal(stored[i], built.Body)
			default:
				differs = c.differsIn(doubted.Columns, stored[i], built.Body)
			}
			if differs {
				differing = append(differing, chunk[i])
			}
			return nil
		})
		if err != nil {
			return nil, failure.OfSource(err)
		}
	}
	return differing, nil
}

// differsIn reports whether a stored body differs from a built one in the fields of the given columns. A target may format a
// value differently from the source, so the destination's Equal decides when the bytes differ.
func (c Comparer) differsIn(columns []string, stored, built []byte) bool {
	if c.Reader.Layout.Nests() {
		return !c.Destination.Equal(stored, built) // A field may be inside an object, so the whole body is compared.
	}
	has, wants := document.Fields(stored), document.Fields(built)
	if has == nil || wants == nil {
		return true
	}
	alike := true
	var fields [][]byte // the stored fields, with the built values substituted for the given columns
	for _, field := range c.Reader.Layout.Fields {
		value := has[field.Name]
		if slices.Contains(columns, field.Label) {
			alike = alike && bytes.Equal(value, wants[field.Name])
			value = wants[field.Name]
		}
		if value != nil {
			fields = append(fields, slices.Concat(document.AppendString(nil, field.Name), []byte(":"), value))
		}
	}
	return !alike && !c.Destination.Equal(stored, slices.Concat([]byte("{"), bytes.Join(fields, []byte(",")), []byte("}")))
}
