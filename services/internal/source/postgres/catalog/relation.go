package catalog

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

//go:embed relations.sql
var relationsTemplate string

var relationsSQL = strings.NewReplacer("{guarded}", publication.HasGuardTrigger, "{guardInstallable}", publication.NeedsAutomaticGuard).
	Replace(relationsTemplate)

// A Relation is what the catalog says of a table or view.
type Relation struct {
	OID  uint32
	Name model.TableName
	// Kind is pg_class.relkind.
	Kind  string
	Owner string
	// Owned is set if the login has the owner's rights.
	Owned       bool
	RowSecurity bool
	// Rule changes whenever a view is redefined.
	Rule string
	// Inherited is set if other tables inherit from it, other than as partitions.
	Inherited   bool
	Columns     []Attribute
	Indexes     []Index
	ForeignKeys []query.ForeignKey
	Leaves      []Leaf
	// Publications holds, by name, a token that changes when the publication is
	// altered or the table leaves it, even if that is undone at once.
	Publications map[string]string
	// Narrow names the publications, ours or anybody else's, that leave out some of the table's columns. The
	// table's writes fail if its replica identity includes a column that is left out.
	Narrow []string
	// OtherSubscribers is set if the database has a publication or a logical slot that is not Rootstream's.
	OtherSubscribers bool
	// Guarded and GuardInstallable are the Trigger and Installable of the database's Guard.
	Guarded, GuardInstallable bool
}

// An Attribute is a column.
type Attribute struct {
	Number    int
	Name      string
	Type      datatype.ID
	Collation string
	NotNull   bool
	// Virtual is set for a generated column that is not stored.
	Generated, Virtual bool
	// These are the fields of query.ColumnMarks and query.ColumnTraces.
	Version, Settings, Labels, TypeVersion, Expression, Layout string
}

// An Index is an index of a table. An expression appears in Columns as an empty name.
type Index struct {
	OID             uint32
	Columns         []string
	Primary, Unique bool
	Deferrable      bool
}

// A Leaf is a relation that stores rows: a partition, or a table that is not partitioned. The stream reports changes
// under the leaf's name, and the leaf's own replica identity decides which old values they hold.
type Leaf struct {
	OID  uint32
	Name model.TableName
	// Attachment changes when the partition is detached and attached again.
	Attachment string
	// Version changes when the leaf is altered, even if that is undone at once.
	Version string
	// File changes when its rows are written anew.
	File         string
	Toast        uint32
	Rows         int64
	Logged, Full bool
	// Identity holds the columns of the identity's index, if there is a usable one.
	Identity []string
	// Setting is the identity, as ALTER TABLE spells it. It is empty if the identity's index has been dropped.
	Setting string
	// Alterable is set if the login may alter the leaf.
	Alterable bool
	// Constraints are those that PostgreSQL would accept in place of a default identity.
	Constraints []UniqueConstraint
	// LooseIndex is nil unless the identity is such an index.
	LooseIndex *LooseIndex
}

// A UniqueConstraint is a constraint of a leaf, with the name of its index.
type UniqueConstraint struct {
	Index   string
	Columns []string
}

// readRelations gives an entry for each name, nil where there is no such table.
func readRelations(ctx context.Context, conn *pgx.Conn, names []model.TableName) ([]*Relation, error) {
	schemas, tables := splitNames(names)
	rows, _ := conn.Query(ctx, relationsSQL, schemas, tables)
	return pgx.CollectRows(rows, pgx.RowTo[*Relation])
}

// splitNames gives names as two parameters of a statement. A name that PostgreSQL cannot hold becomes empty.
func splitNames(names []model.TableName) (schemas, tables []string) {
	schemas = make([]string, len(names))
	tables = make([]string, len(names))
	for i, name := range names {
		if !strings.ContainsRune(name.Schema+name.Name, 0) {
			schemas[i] = name.Schema
			tables[i] = name.Name
		}
	}
	return schemas, tables
}

type inspection struct {
	server    connection.Server
	relations []*Relation
}

// Inspect reads the server's settings and some tables. Concurrent calls share the statements, and so may share a Relation.
func (c *Catalog) Inspect(ctx context.Context, names []model.TableName) (connection.Server, []*Relation, error) {
	found, err := c.inspections.Do(ctx, names, c.inspect)
	return found.server, found.relations, err
}

func (c *Catalog) inspect(ctx context.Context, calls [][]model.TableName) (found []inspection, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		s, err := connection.ReadServer(ctx, conn)
		if err != nil {
			return err
		}
		names := lists.Distinct(slices.Concat(calls...))
		relations, err := readRelations(ctx, conn, names)
		byName := make(map[model.TableName]*Relation, len(names))
		for i, r := range relations {
			byName[names[i]] = r
		}
		for _, names := range calls {
			found = append(found, inspection{s, lists.Map(names, func(name model.TableName) *Relation { return byName[name] })})
		}
		return err
	})
	return found, err
}

// marks takes the table's storage from its oldest leaf. One leaf is enough, since a statement that
// rewrites a column rewrites every leaf.
func (r *Relation) marks() query.TableMarks {
	marks := query.TableMarks{ID: int64(r.OID)}
	if r.Kind == "v" {
		marks.Defined = r.Rule
	}
	if len(r.Leaves) > 0 && !r.isView() {
		marks.Storage = r.Leaves[0].File
	}
	return marks
}

// IsPartitioned reports whether the rows are in partitions.
func (r *Relation) IsPartitioned() bool { return r.Kind == "p" }

func (r *Relation) isView() bool { return r.Kind == "v" || r.Kind == "m" }

func (l Leaf) logsOld(column string) bool { return l.Full || slices.Contains(l.Identity, column) }

// logsOld reports whether a change brings the value that the column had.
func (r *Relation) logsOld(column string) bool {
	return !slices.ContainsFunc(r.Leaves, func(l Leaf) bool { return !l.logsOld(column) })
}

// TableNames lists the tables of a subscription.
func TableNames(subscription source.Subscription) []model.TableName {
	names := make([]model.TableName, len(subscription.Tables))
	for i, tracked := range subscription.Tables {
		names[i] = tracked.Name
	}
	return names
}
