package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// IsPublished reports whether a DBA has published the table for us.
func (r *Relation) IsPublished() bool { return r.Publications[publication.TableName(r.Name)] != "" }

// WriteFailure says why publishing the table makes the application's updates and deletes fail. It is
// empty if they work. The argument own names the entity's own publication.
func (r *Relation) WriteFailure(own string) string {
	switch {
	case !r.IsPublished() && r.Publications[own] == "":
		return ""
	case r.BlocksWrites() != "":
		return r.BlocksWrites()
	}
	return r.UnsentIdentity(own)
}

// WriteFailureHint says how to make those writes work again.
func (r *Relation) WriteFailureHint(own string) string {
	switch cure := r.BeforeImageSQL(); {
	case r.BlocksWrites() == "":
		return "Run: " + publication.SendGeneratedStatement(own)
	case cure != "":
		return "Add a primary key, or run: " + cure
	}
	return "Make a primary key or a unique index without generated columns the table's replica identity."
}

// generatedInIdentity returns the name of a generated column that is part of a replica identity, or "" if there is none.
func (r *Relation) generatedInIdentity() string {
	for _, column := range r.Columns {
		if column.Generated && slices.ContainsFunc(r.Leaves, func(l Leaf) bool { return l.logsOld(column.Name) }) {
			return column.Name
		}
	}
	return ""
}

// UnsentIdentity returns a message if the publication leaves out a generated column of the replica identity, and otherwise "".
func (r *Relation) UnsentIdentity(pubName string) string {
	column := r.generatedInIdentity()
	if column == "" || r.Publications[pubName] == "" || !slices.Contains(r.Narrow, pubName) {
		return ""
	}
	return fmt.Sprintf("the replica identity of %s takes in the generated column %q, which publication %s does not send",
		r.Name, column, pubName)
}

// BlocksWrites says why the table's updates and deletes would fail while it is published. It is empty if they would work.
func (r *Relation) BlocksWrites() string {
	for _, l := range r.Leaves {
		if !l.Full && len(l.Identity) == 0 {
			return fmt.Sprintf("%s has no usable replica identity (a primary key that is not deferrable, an identity index, or FULL)", l.Name)
		}
		for _, column := range r.Columns {
			if column.Virtual && l.logsOld(column.Name) {
				return fmt.Sprintf("the replica identity of %s takes in the virtual column %q, which no publication can send",
					l.Name, column.Name)
			}
		}
	}
	return r.UnsentIdentity(publication.TableName(r.Name))
}

// Obstacle says why the table cannot be followed. It is empty if the table can be followed.
func (r *Relation) Obstacle(s connection.Server) string {
	unlogged := slices.IndexFunc(r.Leaves, func(l Leaf) bool { return !l.Logged })
	switch {
	case r.isView():
		return "it is a view"
	case s.WALLevel != "logical":
		return "wal_level is " + s.WALLevel + "; " + s.WALLevelCure()
	case unlogged >= 0:
		return fmt.Sprintf("%s is an unlogged, temporary or foreign table, whose changes are not in the log", r.Leaves[unlogged].Name)
	case r.Inherited:
		return "other tables inherit from it, and their rows are read with its own"
	case r.BlocksWrites() != "":
		reason := r.BlocksWrites() + ", so publishing it would make the application's updates and deletes fail"
		if cure := r.BeforeImageSQL(); cure != "" {
			reason += "; first run " + cure
		}
		return reason
	}
	return ""
}

// BeforeImageSQL returns the statements that give every column a before image. It is empty if they would make the
// application's writes fail, or change what somebody else's publication sends. Each partition needs its own
// statement, because a partition does not inherit its parent's replica identity.
func (r *Relation) BeforeImageSQL() string {
	if r.isView() || slices.ContainsFunc(r.Columns, func(a Attribute) bool { return a.Virtual }) {
		return ""
	}
	var statements []string
	for _, pubName := range r.Narrow {
		if !strings.HasPrefix(pubName, publication.Prefix) || r.Publications[pubName] == "" {
			return ""
		}
		statements = append(statements, publication.SendGeneratedStatement(pubName))
	}
	return strings.Join(append(statements, r.FullIdentityStatements()...), " ")
}

// FullIdentityStatements set REPLICA IDENTITY FULL on each leaf that lacks it.
func (r *Relation) FullIdentityStatements() []string {
	return lists.Map(r.FullIdentityChanges(), IdentityChange.Statement)
}
