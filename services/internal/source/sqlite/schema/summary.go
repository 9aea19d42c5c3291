package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// SQLite counts the statements that change a file's schema. A tool that drops our triggers, or adds a unique
// index, and then puts everything back leaves the schema as it was and that count at least two higher. So a position keeps
// enough of the schema to tell how many statements the visible differences account for.

// A Summary sums up the schema at one version.
type Summary struct {
	Version int64 `json:"version"`
	// Own counts the statements by which Rootstream has changed the schema.
	Own int64 `json:"own,omitempty"`
	// Objects is the application's []Object in binary, since it may be saved with every position. Digest is a hash of it.
	Objects []byte `json:"objects,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// SetObjects sets Objects and Digest.
func (o *Summary) SetObjects(objects []Object) {
	o.Objects, _ = binary.Append(nil, binary.BigEndian, objects) // An Object has a fixed size.
	sum := sha256.Sum256(o.Objects)
	o.Digest = hex.EncodeToString(sum[:8])
}

// Count is the number of objects.
func (o Summary) Count() int { return len(o.Objects) / binary.Size(Object{}) }

// ApplicationChanges counts the statements by which others than Rootstream have changed the schema.
func (o Summary) ApplicationChanges() int64 { return o.Version - o.Own }

// An Object is a table, view, index or trigger. All of its fields except Columns are checksums.
type Object struct {
	// Table is the Name of the table or view that the object belongs to. For a table or a view it is the object's own Name.
	Name, Table, Definition uint32
	Columns                 uint16
}

func (o Summary) objectsByName() map[uint32]Object {
	objects := make([]Object, o.Count())
	_, _ = binary.Decode(o.Objects, binary.BigEndian, objects) // It has room for just what there is.
	byName := make(map[uint32]Object, len(objects))
	for _, object := range objects {
		byName[object.Name] = object
	}
	return byName
}

// AccountsFor reports whether the visible differences from an earlier summary explain the schema version, so that no change
// can have been made and undone in between. That would take two statements, so one unexplained statement, such as a VACUUM,
// is allowed.
func (o Summary) AccountsFor(earlier Summary) bool {
	statements := o.ApplicationChanges() - earlier.ApplicationChanges()
	return statements >= 0 && statements-fewestStatements(earlier.objectsByName(), o.objectsByName()) < 2
}

// fewestStatements is how many it takes at least to get from one schema to another.
func fewestStatements(before, after map[uint32]Object) int64 {
	// Parts are indexes and triggers. Views count as tables.
	var tablesAdded, tablesDropped, parts, columns, redefinedTables, redefinedOthers int64
	for name, was := range before {
		is, kept := after[name]
		_, tableKept := after[was.Table]
		switch {
		case !kept && was.Table == name:
			tablesDropped++
		case !kept && tableKept: // Otherwise it went with its table.
			parts++
		case !kept || is.Definition == was.Definition:
		case is.Columns != was.Columns:
			columns += int64(max(is.Columns, was.Columns) - min(is.Columns, was.Columns))
		case is.Columns > 0:
			redefinedTables++
		default:
			redefinedOthers++
		}
	}
	for name, is := range after {
		if _, known := before[name]; !known && is.Table == name {
			tablesAdded++
		} else if !known {
			parts++
		}
	}
	// One rename drops a name and adds another, and rewrites every definition that has it.
	renames := min(tablesAdded, tablesDropped)
	statements := tablesAdded + tablesDropped - renames + parts + columns
	switch {
	case renames > 0:
		return statements
	case redefinedTables > 0 || redefinedOthers > 0 && columns > 0:
		return statements + 1
	}
	return statements + 2*redefinedOthers // Each was dropped and made again.
}
