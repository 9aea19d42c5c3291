// Package sqltable writes an entity to a table of PostgreSQL or SQL Server: a
// column for each field or, on PostgreSQL, the key and the whole document.
//
// Values travel as text. Each is first measured against its column here,
// because both databases round and cut some values without an error.
package sqltable

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	// maxConnections bounds the pool that all entities of a pipeline share.
	maxConnections = 8
	maxIdleTime    = 5 * time.Minute
	connectTimeout = 15 * time.Second
	// statementTimeout ends a batch or a read whose server has gone silent.
	statementTimeout = 5 * time.Minute
)

// Open is the target.Opener of the types postgres and sqlserver.
func Open(settings model.Target) (target.Target, error) {
	open := openPostgres
	switch {
	case settings.Type == model.TargetSQLServer:
		open = openSQLServer
	case settings.Type != model.TargetPostgres:
		return nil, model.ConnectionInvalid.Issue("%q is not a SQL target", settings.Type).Fatal()
	}
	if settings.URL == "" {
		return nil, model.ConnectionInvalid.Issue("a %s target needs a url", settings.Type).Fatal()
	}
	if settings.CAFile != "" {
		return nil, model.ConnectionInvalid.Issue("a %s target takes no caFile", settings.Type).
			WithHint("Name the file in the url: sslrootcert on PostgreSQL, certificate on SQL Server.").Fatal()
	}
	db, err := open(settings)
	if err != nil {
		return nil, err
	}
	return &connection{db, target.NewShares(db.poolSize())}, nil
}

type connection struct {
	db     database
	shares *target.Shares
}

func (c *connection) Ping(ctx context.Context) error { return c.db.ping(ctx) }

func (c *connection) Close() error { return c.db.close() }

// FieldTypes implements target.Typer.
func (c *connection) FieldTypes(spec target.Spec) map[string]string {
	types := map[string]string{}
	for _, b := range wanted(spec) {
		types[b.field] = c.db.typeFor(b.from, b.key).Name
	}
	return types
}

func (c *connection) Check(ctx context.Context, spec target.Spec) ([]model.Issue, error) {
	_, issues, err := c.survey(ctx, spec)
	return issues, err
}

// survey gives the statements that Prepare would run, and what is wrong with
// the table as they would leave it.
func (c *connection) survey(ctx context.Context, spec target.Spec) ([]string, []model.Issue, error) {
	if issues := checkSpec(c.db.dialect(), spec); len(issues) > 0 {
		return nil, issues, nil
	}
	t, err := c.db.describe(ctx, spec.Destination.Table)
	if err != nil {
		return nil, nil, err
	}
	statements, issues := plan(c.db, spec, t)
	if model.HasErrors(issues) {
		return nil, issues, nil
	}
	l, unbound := bind(spec, t)
	if l == nil {
		return nil, append(issues, unbound...), nil
	}
	return statements, append(issues, review(l)...), nil
}

func (c *connection) Prepare(ctx context.Context, spec target.Spec) error {
	// A statement can fail because another process has just done the same, so
	// only a failure that leaves work undone counts.
	const attempts = 3
	var failure error
	for attempt := 0; ; attempt++ {
		statements, issues, err := c.survey(ctx, spec)
		switch {
		case err != nil:
			return err
		case len(statements) == 0 || model.HasErrors(issues):
			return firstError(issues)
		case attempt < attempts:
			failure = c.db.execute(ctx, statements)
		case failure == nil:
			return model.InvalidDefinition.Issue("table %s was altered, and still lacks what the entity needs", spec.Destination.Table).Fatal()
		default:
			return explainAlteration(spec.Destination.Table, failure)
		}
	}
}

func (c *connection) Open(_ context.Context, spec target.Spec) (target.Destination, error) {
	if err := firstError(checkSpec(c.db.dialect(), spec)); err != nil {
		return nil, err
	}
	return &destination{db: c.db, spec: spec, share: c.shares.Of(spec.Entity)}, nil
}

func firstError(issues []model.Issue) error {
	for _, issue := range issues {
		if issue.Severity == model.SeverityError {
			return issue.Fatal()
		}
	}
	return nil
}
