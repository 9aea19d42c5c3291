package position

import (
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// A Table is a followed table as the entity last saw it.
type Table struct {
	Name        model.TableName `json:"name"`
	OID         uint32          `json:"oid"`
	Publication string          `json:"publication"`
	Membership  string          `json:"membership"`
	// Leaves holds the attachment of each leaf whose rows the entity knows of.
	Leaves map[uint32]string `json:"leaves"`
	// Storage and Columns are set for a partitioned table. They show a partition that may have been unlogged.
	Storage map[uint32]Storage    `json:"storage,omitempty"`
	Columns catalog.ColumnDigests `json:"columns,omitzero"`
}

// NewTable records a table as it is now.
func NewTable(name model.TableName, r *catalog.Relation, pubName string) Table {
	t := Table{Name: name, OID: r.OID, Publication: pubName, Membership: r.Publications[pubName], Leaves: map[uint32]string{}}
	for _, l := range r.Leaves {
		t.Leaves[l.OID] = l.Attachment
	}
	if r.IsPartitioned() {
		t.Storage = map[uint32]Storage{}
		t.Columns = r.ColumnDigests()
		for _, l := range r.Leaves {
			t.Storage[l.OID] = Storage{File: l.File, Toast: l.Toast}
		}
	}
	return t
}

// IsPartitioned reports whether the table's rows are in partitions.
func (t *Table) IsPartitioned() bool {
	_, ownLeaf := t.Leaves[t.OID]
	return !ownLeaf
}

// PublicationVersion is the id of the transaction that made or last altered the table's publication.
func (t *Table) PublicationVersion() uint32 {
	_, digits, _ := strings.Cut(t.Membership, "/")
	xid, _ := strconv.ParseUint(digits, 10, 32) // A table without a membership has a gap.
	return uint32(xid)
}

// A partition can be set UNLOGGED, changed and set LOGGED again, and the stream shows none of that. The server refuses SET UNLOGGED only
// for the table that a publication names. The only trace is a new file, but VACUUM FULL and CLUSTER leave a new file too.

// A Storage says where a partition's rows are.
type Storage struct {
	File string `json:"file"`
	// Toast is the table that holds its long values, or 0 if it needs none.
	Toast uint32 `json:"toast,omitempty"`
}

// Moved gives the partitions that have a new file.
func (t *Table) Moved(r *catalog.Relation) (leaves []catalog.Leaf) {
	for _, l := range r.Leaves {
		if old, known := t.Storage[l.OID]; known && old.File != l.File {
			leaves = append(leaves, l)
		}
	}
	return leaves
}

// RewrittenForColumn reports whether a change to a column explains why every partition has a new file. That is not a gap. But the
// rewrite would erase any trace of an earlier unlogged load, so the target has to be compared with the source.
func (t *Table) RewrittenForColumn(r *catalog.Relation) bool {
	return len(t.Storage) > 0 && len(t.Moved(r)) == len(t.Storage) && t.Columns.MayRewrite(r.ColumnDigests())
}

// Gap describes a change to the table that may have made the stream leave out changes. It is empty if there was no such change.
func (t *Table) Gap(s connection.Server, r *catalog.Relation) string {
	switch {
	case t == nil:
		return "was not followed until now"
	case r == nil || r.OID != t.OID:
		return "was dropped, renamed or replaced"
	case r.Obstacle(s) != "":
		return "can no longer be followed: " + r.Obstacle(s)
	case t.Membership == "" || r.Publications[t.Publication] != t.Membership:
		return "has been out of publication " + t.Publication + ", or that was altered"
	}
	kept := 0
	for _, l := range r.Leaves {
		if attachment, known := t.Leaves[l.OID]; known && attachment == l.Attachment {
			kept++
		}
	}
	if kept < len(t.Leaves) {
		return "has had a partition detached or dropped"
	}
	return ""
}
