package rig

import (
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// typed gives the document's form of a value that the driver leaves in another: JSON, arrays, intervals, instants and GUIDs.
func (s *Source) typed(column *sql.ColumnType, value any) (any, bool) {
	if value == nil || s.Type == TypeSQLite {
		return nil, false
	}
	name, text := column.DatabaseTypeName(), fmt.Sprintf("%s", value)
	switch {
	case name == "JSON", name == "JSONB":
		return parse(s.t, []byte(text)), true
	case name == "TIMESTAMPTZ":
		return value.(time.Time).UTC().Format(time.RFC3339Nano), true
	case name == "UNIQUEIDENTIFIER":
		// The first three groups arrive with their lowest byte first.
		b := []byte(text)
		return fmt.Sprintf("%X-%X-%X-%X-%X", []byte{b[3], b[2], b[1], b[0]}, []byte{b[5], b[4]}, []byte{b[7], b[6]}, b[8:10], b[10:]), true
	case name == "INTERVAL", strings.HasPrefix(name, "_"):
		return s.asJSON(text, name), true
	}
	return nil, false
}

// asJSON has PostgreSQL turn the text of a value into JSON.
func (s *Source) asJSON(text, typeName string) any {
	tx, err := s.DB.Begin()
	Must(s.t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec("SET LOCAL IntervalStyle = iso_8601")
	Must(s.t, err)
	var body []byte
	Must(s.t, tx.QueryRow("SELECT to_json($1::text::"+typeName+")", text).Scan(&body))
	return parse(s.t, body)
}
