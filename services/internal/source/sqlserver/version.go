package sqlserver

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// Every ALTER of a table or view moves its modify_date, and so does a change of its indexes.
const versionsSQL = `SELECT CAST(j.[key] AS int), o.object_id, o.modify_date
FROM OPENJSON(@p1) AS j JOIN sys.objects AS o ON o.object_id = OBJECT_ID(j.value)`

// Version implements source.Catalog.
func (s *Source) Version(ctx context.Context, tables []model.TableName) (string, error) {
	for _, table := range tables {
		s.versioned.note(table)
	}
	versions, err := s.versions.within(ctx, catalogAge)
	if err == nil && slices.ContainsFunc(tables, func(t model.TableName) bool { _, known := versions[t]; return !known }) {
		versions, err = s.versions.fresh(ctx)
	}
	if err != nil {
		return "", err
	}
	var all []byte
	for _, table := range tables {
		all = append(append(all, versions[table]...), ';')
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:12]), nil
}

// readVersions covers every table that is asked about. One that does not exist has the empty version.
func (s *Source) readVersions(ctx context.Context, _ map[model.TableName]string) (map[model.TableName]string, error) {
	versions := map[model.TableName]string{}
	var local []model.TableName
	var quoted []string
	for _, table := range s.versioned.tables() {
		if versions[table] = ""; table.Database == "" {
			local, quoted = append(local, table), append(quoted, quoteTable(table))
		}
	}
	err := s.db.each(ctx, versionsSQL, []any{asJSON(quoted)}, func(rows *sql.Rows) error {
		var i, id int
		var modified time.Time
		if err := rows.Scan(&i, &id, &modified); err != nil {
			return err
		}
		versions[local[i]] = fmt.Sprint(id, modified.UnixMilli())
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A login that only takes snapshots has no right to see captures, nor need to.
	state, err := s.surveys.within(ctx, catalogAge)
	if refusedWith(err, forbidden) {
		return versions, nil
	} else if err != nil {
		return nil, err
	}
	for _, table := range local {
		for _, c := range state.captures[table] {
			versions[table] += fmt.Sprint(c.captureID)
		}
	}
	return versions, nil
}
