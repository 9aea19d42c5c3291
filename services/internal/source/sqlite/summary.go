package sqlite

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

func (s *session) schemaVersion(ctx context.Context) (version int64, err error) {
	err = s.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version)
	return version, err
}

// countOwnChanges adds the schema changes since a version to Summary.Own. The count is stored as layout 0, which belongs to no table.
func (s *session) countOwnChanges(ctx context.Context, since int64) error {
	version, err := s.schemaVersion(ctx)
	if err != nil || version == since {
		return err
	}
	return s.exec(ctx, `INSERT INTO rootstream_layouts VALUES (0, '', 0, json_object('statements', ?1))
		ON CONFLICT DO UPDATE SET definition = json_object('statements', ?1 + (definition ->> 'statements'))`, version-since)
}

func (s *session) summarizeSchema(ctx context.Context) (o schema.Summary, err error) {
	if o.Version, err = s.schemaVersion(ctx); err != nil {
		return o, err
	}
	err = s.QueryRowContext(ctx, "SELECT coalesce(max(definition ->> 'statements'), 0) FROM rootstream_layouts WHERE id = 0").Scan(&o.Own)
	if err != nil {
		return o, err
	}
	type row struct {
		kind, name, table, definition string
		columns                       uint16
	}
	// A virtual table has no root page, and its module may be missing here.
	// SQLite's own tables are left out, except sqlite_stat1, which is created by a separate statement (ANALYZE).
	rows, err := collect(ctx, s, func(r *row) []any { return []any{&r.kind, &r.name, &r.table, &r.definition, &r.columns} },
		`SELECT type, name, tbl_name, sql, `+
			`CASE WHEN type = 'table' AND rootpage > 0 THEN (SELECT count(*) FROM pragma_table_xinfo(s.name)) ELSE 0 END
		 FROM sqlite_schema s WHERE sql IS NOT NULL AND (name NOT GLOB 'sqlite_*' OR name = 'sqlite_stat1')`)
	if err != nil {
		return o, err
	}
	checksum := func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
	var objects []schema.Object
	for _, r := range rows {
		if strings.HasPrefix(r.name, "rootstream_") {
			continue
		}
		name := sqltext.Fold(r.name)
		if r.kind == "trigger" {
			name = "trigger " + name // It may have the name of a table.
		}
		objects = append(objects, schema.Object{
			Name: checksum(name), Table: checksum(sqltext.Fold(r.table)), Definition: checksum(r.definition), Columns: r.columns,
		})
	}
	o.Objects, err = binary.Append(nil, binary.BigEndian, objects)
	return o, err
}
