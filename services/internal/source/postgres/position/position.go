// Package position is the stored form of an entity's progress in PostgreSQL's WAL. Earlier releases have saved its JSON.
package position

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// Version 1 has no Slot, Since or Horizon. It was read from a slot of the entity's own.
const positionVersion = 2

// A Position is a point in the WAL, with the state of things that can cause a gap
// without leaving a trace in the stream.
type Position struct {
	V        int           `json:"v"`
	LSN      pglogrepl.LSN `json:"lsn,string"`
	System   string        `json:"system"`
	Timeline int32         `json:"timeline"`
	// Slot names the replication slot that keeps the WAL after LSN.
	Slot string `json:"slot"`
	// Since is where the entity began to be read from Slot. Its publications may not have existed before that point.
	Since pglogrepl.LSN `json:"since,string"`
	// Horizon is a transaction id, or 0. A publication that an older transaction made can be decoded from Since on.
	Horizon uint32  `json:"horizon,omitempty"`
	Tables  []Table `json:"tables"`
	// Reshapes counts the times that a table's Storage or Columns were found changed.
	Reshapes int `json:"reshapes,omitempty"`
	// Last is the last commit up to LSN that changed the tables.
	Last CommitID `json:"last,omitzero"`
}

// Encode gives the form in which it is stored.
func (p Position) Encode() source.Position {
	p.V = positionVersion
	text, _ := json.Marshal(p) // nothing in it can fail
	return source.Position(text)
}

// encodedHead is how every encoded position begins. The LSN follows.
var encodedHead = fmt.Sprintf(`{"v":%d,"lsn":"`, positionVersion)

// Split cuts an encoded position into its LSN and the rest, at a small part of the cost of Parse. While an entity's tables are idle only
// the LSN changes. The result is false for a position of another version.
func Split(position source.Position) (lsn pglogrepl.LSN, rest string, ok bool) {
	rest, ok = strings.CutPrefix(string(position), encodedHead)
	digits, rest, _ := strings.Cut(rest, `"`)
	number, err := strconv.ParseUint(digits, 10, 64)
	return pglogrepl.LSN(number), rest, ok && err == nil
}

// Join is the reverse of Split.
func Join(lsn pglogrepl.LSN, rest string) source.Position {
	return source.Position(encodedHead + strconv.FormatUint(uint64(lsn), 10) + `"` + rest)
}

// ParseFor is like Parse, and gives a position of version 1 the slot of its entity.
func ParseFor(entityID string, position source.Position) (Position, error) {
	p, err := Parse(position)
	if p.Slot == "" {
		p.Slot = publication.OwnName(entityID)
	}
	return p, err
}

// Parse reads a stored position.
func Parse(position source.Position) (p Position, err error) {
	err = json.Unmarshal([]byte(position), &p)
	switch {
	case p.V > positionVersion:
		return p, model.FormatTooNew.Issue("the saved position has version %d", p.V).Fatal()
	case err != nil || p.V < 1 || p.System == "":
		return p, model.RebuildRequired.Issue("the saved position is not one of a PostgreSQL source").Fatal()
	}
	return p, nil
}

// Table finds a followed table, or gives nil.
func (p Position) Table(name model.TableName) *Table {
	if i := slices.IndexFunc(p.Tables, func(f Table) bool { return f.Name == name }); i >= 0 {
		return &p.Tables[i]
	}
	return nil
}

// KnowsLeaf reports whether one of the tables has the leaf.
func (p Position) KnowsLeaf(oid uint32) bool {
	return slices.ContainsFunc(p.Tables, func(f Table) bool {
		_, known := f.Leaves[oid]
		return known
	})
}

// Covers reports whether p is at or past a mark, in the WAL and in what it knows of partitions.
func (p Position) Covers(mark Position) bool {
	for _, f := range mark.Tables {
		for oid := range f.Leaves {
			if !p.KnowsLeaf(oid) {
				return false
			}
		}
	}
	return p.LSN >= mark.LSN && p.Reshapes >= mark.Reshapes
}

// MovedTo returns the same point in another slot, which has every change from a point that is not past this one. If the other
// position has tables, those are kept, and are read through its publications.
func (p Position) MovedTo(other Position) Position {
	moved := p
	moved.Slot = other.Slot
	moved.Since = p.LSN
	moved.Horizon = other.Horizon
	moved.Last = CommitID{End: p.LSN}
	if len(other.Tables) > 0 {
		moved.Tables = nil
	}
	for _, published := range other.Tables {
		if known := p.Table(published.Name); known != nil {
			table := *known
			table.Publication = published.Publication
			table.Membership = published.Membership
			moved.Tables = append(moved.Tables, table)
		}
	}
	return moved
}

// A CommitID distinguishes a commit from any other that could end at the same point in the WAL. A CommitID
// without an XID is only a point in the WAL, before which the entity remembers no commit.
type CommitID struct {
	End pglogrepl.LSN `json:"end,string"`
	XID uint32        `json:"xid,omitempty"`
	// Time is in Unix microseconds.
	Time int64 `json:"time,omitempty"`
}
