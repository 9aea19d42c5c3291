package changelog

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

// A position has a summary of the schema. A small schema's objects are in the position itself. A large one's would be repeated for
// every entity, so they are stored once in the file, and the position has their digest.
//
// Both that and Summary.Own are stored in rootstream_layouts: the count under the id 0, and the objects under negative ids.

const (
	// inlineObjects is the most objects that a position holds.
	inlineObjects = 32
	// keptSummaries is how many versions of a large schema the file keeps.
	keptSummaries = 16
)

// A schemaRecord is the definition of a row of rootstream_layouts that belongs to no table.
type schemaRecord struct {
	Statements int64  `json:"statements,omitempty"`
	Digest     string `json:"digest,omitempty"`
	Objects    []byte `json:"objects,omitempty"`
}

func (inv *inventory) readSchemaRecord(id int64, definition []byte) error {
	var record schemaRecord
	err := json.Unmarshal(definition, &record)
	if id == 0 {
		inv.summary.Own = record.Statements
	} else {
		inv.earlierObjects[record.Digest] = record.Objects
	}
	return err
}

func schemaVersion(ctx context.Context, tx Tx) (version int64, err error) {
	err = tx.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version)
	return version, err
}

// summarize leaves out our objects and SQLite's, except sqlite_stat1, which is created by a separate statement (ANALYZE).
func summarize(objects []object) (summed []schema.Object) {
	checksum := func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
	for _, o := range objects {
		if strings.HasPrefix(o.name, "rootstream_") || strings.HasPrefix(o.name, "sqlite_") && o.name != "sqlite_stat1" {
			continue
		}
		name := sqltext.Fold(o.name)
		if o.kind == "trigger" {
			name = "trigger " + name // It may have the name of a table.
		}
		summed = append(summed, schema.Object{
			Name: checksum(name), Table: checksum(sqltext.Fold(o.table)), Definition: checksum(o.sql), Columns: o.columns,
		})
	}
	return summed
}

// forPosition gives a summary as a position holds it.
func forPosition(summary schema.Summary) schema.Summary {
	if summary.Count() > inlineObjects {
		summary.Objects = nil
	}
	return summary
}

// summaryKept reports whether a position can refer to the inventory's summary.
func (inv *inventory) summaryKept() bool {
	return inv.summary.Count() <= inlineObjects || inv.earlierObjects[inv.summary.Digest] != nil
}

// recordSchema stores the summary if necessary, and adds the editor's own changes of the schema to Summary.Own.
func (e *editor) recordSchema(ctx context.Context) error {
	if !e.prepared {
		return nil
	}
	if !e.summaryKept() {
		err := e.exec(ctx, "INSERT INTO rootstream_layouts SELECT min(0, coalesce(min(id), 0)) - 1, '', 0, ? FROM rootstream_layouts",
			jsonText(schemaRecord{Digest: e.summary.Digest, Objects: e.summary.Objects}))
		if err != nil {
			return err
		}
		err = e.exec(ctx, "DELETE FROM rootstream_layouts WHERE id < 0 AND id >= (SELECT min(id) FROM rootstream_layouts) + ?", keptSummaries)
		if err != nil {
			return err
		}
	}
	version, err := schemaVersion(ctx, e.tx)
	if err != nil || version == e.summary.Version {
		return err
	}
	own := schemaRecord{Statements: e.summary.Own + version - e.summary.Version}
	return e.exec(ctx, "INSERT OR REPLACE INTO rootstream_layouts VALUES (0, '', 0, ?)", jsonText(own))
}

// accountsFor is Summary.AccountsFor of the inventory's summary, for that of a position. If the file no longer has the
// earlier objects, no difference counts as visible.
func (inv *inventory) accountsFor(earlier schema.Summary) bool {
	type question struct {
		changes int64
		objects string
	}
	asked := question{changes: earlier.ApplicationChanges(), objects: earlier.Digest}
	if earlier.Digest == "" {
		asked.objects = string(earlier.Objects)
	}
	if answer, known := inv.accounted.Load(asked); known {
		return answer.(bool)
	}
	if earlier.Objects == nil {
		earlier.Objects = inv.earlierObjects[earlier.Digest]
	}
	if earlier.Objects == nil {
		earlier.Objects = inv.summary.Objects
	}
	answer := inv.summary.AccountsFor(earlier)
	inv.accounted.Store(asked, answer)
	return answer
}

// followSchema records a new version of the schema. It returns a doubt if something may have been changed and changed back since the
// last version. Triggers that were dropped for a while leave no other trace. Nor does a short-lived unique index, through which
// OR REPLACE removes rows, or a short-lived trigger that keeps ours from firing.
func (l *log) followSchema(inv *inventory) (doubt, err error) {
	before := l.schema
	if inv.summary.Version == before.Version {
		return nil, nil
	}
	l.schema = inv.summary
	if before.Version == 0 || inv.accountsFor(before) {
		return nil, nil
	}
	const reason = "the file's schema had changes that no longer show in it, so Rootstream's triggers may have missed rows"
	if l.subscription.StopsAtGap && !l.subscription.WriteOnly {
		return nil, model.RebuildRequired.Issue(reason).Fatal()
	}
	return errors.New(reason), nil
}
