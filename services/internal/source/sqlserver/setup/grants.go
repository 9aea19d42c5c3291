package setup

import (
	"context"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
)

const synonymsOfSQL = `SELECT s.name, y.name FROM sys.synonyms AS y JOIN sys.schemas AS s ON s.schema_id = y.schema_id
WHERE OBJECT_ID(y.base_object_name) = OBJECT_ID(@p1) ORDER BY s.name, y.name`

// A neededObject is an object that the login has to read.
type neededObject struct {
	name model.TableName
	// columns is nil for all of them. It may have names that the object lacks.
	columns []string
	// followed is set if the object's changes are read. unexamined is set if the login cannot see enough to tell what capture needs.
	followed, unexamined bool
}

// neededObjects has each name once.
type neededObjects []neededObject

func (all *neededObjects) add(needed neededObject) {
	i := slices.IndexFunc(*all, func(other neededObject) bool { return other.name == needed.name })
	if i < 0 {
		*all = append(*all, needed)
		return
	}
	merged := &(*all)[i]
	merged.followed = merged.followed || needed.followed
	merged.unexamined = merged.unexamined || needed.unexamined
	if merged.columns == nil || needed.columns == nil {
		merged.columns = nil
	} else {
		merged.columns = lists.AppendNew(slices.Clip(merged.columns), needed.columns...)
	}
}

// Grants implements source.Catalog. It returns nothing for the database's owner, who needs no grants and cannot be given any.
func (s *Setup) Grants(ctx context.Context, needs source.Needs) ([]string, error) {
	server, err := s.catalog.ReadServer(ctx)
	if err != nil || server.User == "dbo" {
		return nil, err
	}
	all, err := s.neededObjects(ctx, server, needs)
	if err != nil {
		return nil, err
	}
	// A user's scalar function is always called with its schema. Any other name is a mistake.
	called := slices.DeleteFunc(slices.Clone(needs.Called), func(name model.TableName) bool { return name.Schema == "" })
	grantees, err := s.grantees(ctx, slices.Concat(called, lists.Map(all, func(needed neededObject) model.TableName { return needed.name })))
	if err != nil {
		return nil, err
	}
	var statements []string
	byDatabase := map[string]neededObjects{}
	for _, needed := range all {
		database := grantees[needed.name.Database].Database
		byDatabase[database] = append(byDatabase[database], needed)
	}
	for _, spelled := range slices.Sorted(maps.Keys(grantees)) {
		g := grantees[spelled]
		if g.User == "dbo" {
			continue
		}
		statements = lists.AppendNew(statements, g.Admission...)
		// Without it views and functions count as not deterministic, and security policies go unseen.
		statements = lists.AppendNew(statements, g.Grant("VIEW DEFINITION"))
		for _, name := range called {
			if name.Database == spelled {
				statements = lists.AppendNew(statements, g.Grant("EXECUTE ON "+quoteTable(catalog.WithoutDatabase(name))))
			}
		}
		script, err := s.grantScript(ctx, server, g, byDatabase[g.Database])
		if err != nil {
			return nil, err
		}
		statements = lists.AppendNew(statements, script...)
	}
	if server.Classifications {
		statements = append(statements, grantees[""].Grant("VIEW ANY SENSITIVITY CLASSIFICATION"))
	}
	if len(needs.Tracked) == 0 {
		return statements, nil
	}
	fork, err := s.forkGrant(ctx)
	if fork != "" {
		statements = lists.AppendNew(statements, fork)
	}
	return statements, err
}

// grantees finds the login's user in the source's database, and in each other database that the names refer to.
func (s *Setup) grantees(ctx context.Context, names []model.TableName) (map[string]catalog.Grantee, error) {
	grantees := map[string]catalog.Grantee{}
	for _, name := range append([]model.TableName{{}}, names...) {
		if _, found := grantees[name.Database]; found {
			continue
		}
		g, err := s.catalog.GranteeIn(ctx, name.Database)
		if err != nil {
			return nil, err
		}
		grantees[name.Database] = g
	}
	return grantees, nil
}

// neededObjects gives the objects to grant, under the catalog's names as far as the login sees them.
func (s *Setup) neededObjects(ctx context.Context, server *catalog.Server, needs source.Needs) (neededObjects, error) {
	var all neededObjects
	for _, name := range lists.AppendNew(slices.Clone(needs.Read), needs.Tracked...) {
		needed := neededObject{name: name, columns: needs.Columns[name], followed: slices.Contains(needs.Tracked, name)}
		o, err := s.catalog.FindObject(ctx, name)
		if err != nil {
			return nil, err
		}
		if o != nil {
			needed.name = o.Name
		}
		if needed.followed {
			t, err := s.describe(ctx, server, name)
			if err != nil {
				return nil, err
			}
			needed.unexamined = t == nil || t.DefinitionCure != "" || t.TrackedCDC && t.Capture.Obstacle != ""
		}
		all.add(needed)
		// A synonym cannot be granted by column. So a table's synonyms are granted only when the whole table
		// is, and then they expose nothing more.
		if needed.columns == nil && needed.name.Database == "" {
			synonyms, err := s.catalog.QueryNames(ctx, synonymsOfSQL, quoteTable(needed.name))
			if err != nil {
				return nil, err
			}
			for _, synonym := range synonyms {
				all.add(neededObject{name: synonym})
			}
		}
	}
	return all, nil
}
