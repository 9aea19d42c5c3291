package changelog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/read"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

var quote = query.Postgres.Quote

// The stream says nothing when a table leaves a publication, is recreated, or gains or loses a partition.
// So a position records each table's publication, OID and partitions, and the log compares them with the
// catalog about once a second. That comparison is called an audit.

// matchesOurStream matches a synchronous_standby_names that our stream would satisfy.
var matchesOurStream = regexp.MustCompile(`(?i)(^|[\s,("])(\*|` + connection.ApplicationName + `)($|[\s,)"])`)

// An auditResult is what an audit has found where there is no gap.
type auditResult struct {
	// tables are the subscription's tables as they are now. They may have more leaves than before.
	tables []position.Table
	// doubt is source.ErrRewritten or nil.
	doubt error
	// lackedIdentity is set if a leaf lacked a replica identity that Rootstream sets. It may still lack it.
	lackedIdentity bool
}

// audit fails if the stream may have left out changes since a position.
func (f *Follower) audit(ctx context.Context, subscription source.Subscription, at position.Position) (auditResult, error) {
	names := catalog.TableNames(subscription)
	s, relations, err := f.catalog.Inspect(ctx, names)
	if err != nil {
		return auditResult{}, err
	}
	lackedIdentity := f.subscriber.KeepIdentities(ctx, s, relations, subscription, at)
	if lackedIdentity {
		if s, relations, err = f.catalog.Inspect(ctx, names); err != nil {
			return auditResult{}, err
		}
	}
	// Withdraw every table whose writes fail, even if something else is wrong too.
	for _, r := range relations {
		if r == nil {
			continue
		}
		if failure := f.subscriber.WithdrawTable(ctx, subscription, r); failure != nil && (err == nil || !model.IsFatal(failure)) {
			err = failure
		}
	}
	if err != nil {
		return auditResult{}, err
	}
	found := auditResult{lackedIdentity: lackedIdentity}
	for i, r := range relations {
		was := at.Table(names[i])
		if fault := was.Gap(s, r); fault != "" {
			return auditResult{}, model.RebuildRequired.Issue("%s %s", names[i], fault).Fatal()
		}
		doubted := was.RewrittenForColumn(r)
		if !doubted {
			if doubted, err = f.checkLogged(ctx, s, subscription, was, r); err != nil {
				return auditResult{}, err
			}
		}
		if doubted {
			found.doubt = source.ErrRewritten
		}
		found.tables = append(found.tables, position.NewTable(names[i], r, was.Publication))
	}
	if matchesOurStream.MatchString(s.SynchronousStandbys) {
		// Commits would wait for our confirmation, and we for them to become visible.
		return auditResult{}, model.SourceUnavailable.Issue("synchronous_standby_names would make Rootstream a synchronous standby, "+
			"and the application's commits would hang").
			WithHint("Name the standbys in synchronous_standby_names, in place of * or %s. Rootstream reads no changes until then, and loses none.",
				connection.ApplicationName).Transient()
	}
	return found, nil
}

// watch audits the tables if they may have changed. It emits the rows of a new partition as inserts, since the
// partition may have held them when it was attached. It returns the number of rows emitted.
func (l *Log) watch(ctx context.Context, force bool, emit func(*source.Change)) (int, error) {
	version, err := l.follower.catalog.CaptureVersion(ctx, catalog.TableNames(l.subscription))
	due := !l.auditAgain.IsZero() && time.Now().After(l.auditAgain)
	if err != nil || version == l.audited && !force && !due {
		return 0, err
	}
	at := l.current()
	found, err := l.follower.audit(ctx, l.subscription, at)
	if err != nil {
		return 0, err
	}
	count := 0
	at.Tables = slices.Clone(at.Tables)
	for i, now := range found.tables {
		was := at.Table(now.Name)
		if !maps.Equal(was.Storage, now.Storage) || was.Columns != now.Columns {
			at.Reshapes++
		}
		for oid := range now.Leaves {
			if _, known := was.Leaves[oid]; known {
				continue
			}
			rows, err := l.readLeaf(ctx, &l.subscription.Tables[i], oid, func(values [][]byte) {
				emit(&source.Change{Table: i, Op: source.Insert, After: values})
			})
			count += rows
			if err != nil {
				return 0, err
			}
		}
		*was = now
	}
	l.audited = version
	l.auditAgain = time.Time{}
	if found.lackedIdentity {
		l.auditAgain = time.Now().Add(time.Second)
	}
	l.doubt = cmp.Or(l.doubt, found.doubt)
	l.moveTo(at)
	return count, nil
}

// leafCondition returns the condition that selects a partition's rows from the parent table, on which the login has its
// privileges. The condition includes the partition's bounds, so that the server can skip the other partitions.
func leafCondition(ctx context.Context, conn *pgx.Conn, oid uint32) (string, error) {
	var bounds string
	err := conn.QueryRow(ctx, "SELECT coalesce(pg_get_partition_constraintdef($1), 'true')", oid).Scan(&bounds)
	return fmt.Sprintf("tableoid = %d AND %s", oid, bounds), err
}

// readLeaf gives the carried columns of a partition's rows.
func (l *Log) readLeaf(ctx context.Context, table *query.Tracked, oid uint32, row func([][]byte)) (count int, err error) {
	err = l.follower.pool.WithRows(ctx, l.subscription.AcceptLoginView, func(ctx context.Context, conn *pgx.Conn) error {
		condition, err := leafCondition(ctx, conn, oid)
		if err != nil {
			return err
		}
		columns := make([]string, len(table.Carry))
		for i, column := range table.Carry {
			columns[i] = quote(column.Name)
		}
		statement := &sqlread.Statement{Columns: table.Carry, Links: true, SQL: fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT %d",
			strings.Join(columns, ", "), query.Postgres.QuoteTable(table.Name), condition, source.TransactionChanges+1)}
		err = read.Fetch(ctx, conn, l.follower.types, "", statement, nil, func(values [][]byte) error {
			count++
			if count > source.TransactionChanges {
				return model.RebuildRequired.Issue("%s has a new partition of more than %d rows", table.Name, source.TransactionChanges).Fatal()
			}
			row(values)
			return nil
		})
		return connection.ClassifyRead(connection.ExplainRead(conn, err))
	})
	if model.HasCode(err, model.ValueNotUTF8) {
		return count, model.RebuildRequired.Issue("%s has a new partition with a link that has no UTF-8 form", table.Name).Fatal()
	}
	return count, err
}
