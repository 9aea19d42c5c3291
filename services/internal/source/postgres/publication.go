package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An entity reads one of two kinds of publication. With consent it makes its
// own, which needs the rights of the tables' owner. Otherwise a DBA makes one
// for each table, and the login needs only to read and to replicate.
//
// Neither kind publishes through a partition's root: that would hide the
// TRUNCATE of a partition, and mislabel old rows where identities differ.

var notPlain = regexp.MustCompile(`[^a-z0-9]`)

// slotName names an entity's slot and its own publication. Replication commands take it unquoted.
func slotName(entityID string) string {
	if len(entityID) > 50 || notPlain.MatchString(entityID) {
		return fmt.Sprintf("rootstream_%.16x", sha256.Sum256([]byte(entityID)))
	}
	return "rootstream_" + entityID
}

// tablePublication names the publication that a DBA makes for a table.
func tablePublication(table model.TableName) string {
	readable := notPlain.ReplaceAllString(strings.ToLower(table.Name), "_")
	return fmt.Sprintf("rootstream_%.40s_%.4x", readable, sha256.Sum256([]byte(query.Postgres.QuoteTable(table))))
}

// isPublished reports whether a DBA has published the table for us.
func (r *relation) isPublished() bool { return r.Publications[tablePublication(r.Name)] != "" }

func publishStatements(publication string, tables []model.TableName) []string {
	listed := make([]string, len(tables))
	for i, table := range tables {
		listed[i] = "ONLY " + query.Postgres.QuoteTable(table)
	}
	return []string{dropStatement(publication), "CREATE PUBLICATION " + publication + " FOR TABLE " + strings.Join(listed, ", ") + ";"}
}

func dropStatement(publication string) string {
	return "DROP PUBLICATION IF EXISTS " + publication + ";"
}

// alter runs DDL in one transaction. It gives up on a lock soon, since others
// may queue behind it, and does not wait for a standby.
func (d *database) alter(ctx context.Context, statements ...string) error {
	return d.with(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, "SET LOCAL lock_timeout = '5s'; SET LOCAL synchronous_commit = local; "+strings.Join(statements, " ")).Close()
	})
}

// Enable only checks the tables. Each entity publishes them as it subscribes, and takes that back when it goes.
func (d *database) Enable(ctx context.Context, tables []model.TableName) error {
	_, err := d.capturable(ctx, tables)
	return err
}

// capturable reads tables that can be published without harm.
func (d *database) capturable(ctx context.Context, tables []model.TableName) ([]*relation, error) {
	s, relations, err := d.inspect(ctx, tables)
	if err != nil {
		return nil, err
	}
	if s.replica {
		return nil, model.ReadReplicaLag.Issue("the source is a standby").Fatal()
	}
	for i, r := range relations {
		if r == nil {
			return nil, model.NotCapturable.Issue("table %s does not exist", tables[i]).Fatal()
		}
		if obstacle := r.obstacle(s); obstacle != "" {
			return nil, model.NotCapturable.Issue("%s cannot be followed: %s", r.Name, obstacle).Fatal()
		}
	}
	return relations, nil
}

// withdraw ends the harm when a table loses its replica identity while it is
// published. The application's writes come before the entity's continuity.
func (d *database) withdraw(ctx context.Context, entityID string, s server, r *relation) error {
	own := slotName(entityID)
	issue := model.SourceWithoutBeforeImages.Issue("%s, so its updates and deletes fail while it is published", r.blocksWrites(s)).
		WithHint("Add a primary key, or run: %s Then start the entity.", r.cure(s))
	if r.Publications[own] != "" {
		if err := d.alter(ctx, "ALTER PUBLICATION "+own+" DROP TABLE ONLY "+query.Postgres.QuoteTable(r.Name)); err != nil {
			return err
		}
		issue.Message += "; Rootstream has taken it out of its publication"
		issue.Hint = strings.TrimSuffix(issue.Hint, ".") + " with --snapshot."
	}
	return issue.Fatal()
}
