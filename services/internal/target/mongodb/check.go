package mongodb

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

func (c *connection) Check(ctx context.Context, spec target.Spec) ([]model.Issue, error) {
	issues := slices.Concat(checkFieldNames(spec.Outline()), warnOfText(spec))
	found, state, err := c.examine(ctx, spec)
	switch {
	case model.IsFatal(err):
		return append(issues, model.IssueOf(err, model.TargetUnavailable).AsError()), nil
	case err != nil:
		return issues, err
	}
	if expiry := found.refuseExpiry(spec, state); expiry != nil {
		issues = append(issues, *expiry)
	}
	return append(issues, found.warnOfConstraints(state)...), nil
}

// Prepare creates the collection if it is absent.
func (c *connection) Prepare(ctx context.Context, spec target.Spec) error {
	if issues := checkFieldNames(spec.Outline()); len(issues) > 0 {
		return issues[0].Fatal()
	}
	found, state, err := c.examine(ctx, spec)
	if err != nil {
		return err
	}
	if expiry := found.refuseExpiry(spec, state); expiry != nil {
		return expiry.Transient()
	}
	if state.exists() {
		return nil
	}
	return final(found.ask(ctx, "create", func(ctx context.Context, on *mongo.Collection) error {
		if err := on.Database().CreateCollection(ctx, found.name); !hasCode(err, codeNamespaceExists) {
			return err
		}
		return nil
	}))
}

// examine fails if the server, the user or the collection will not do. It changes nothing.
func (c *connection) examine(ctx context.Context, spec target.Spec) (found collection, state state, err error) {
	found, err = c.collection(spec.Destination)
	if err == nil {
		err = c.link.checkServer(ctx)
	}
	if err == nil {
		state, err = found.state(ctx)
	}
	if err == nil {
		err = found.probeAccess(ctx)
	}
	return found, state, final(err)
}

// A state is a collection's properties and indexes.
type state struct {
	properties
	indexes []index
}

// state fails if something of the collection's name exists that cannot hold the documents.
func (c collection) state(ctx context.Context) (s state, err error) {
	if s.properties, err = c.properties(ctx); err != nil {
		return state{}, err
	}
	if err := c.refuseKind(s.properties); err != nil {
		return state{}, err
	}
	s.indexes, err = c.indexes(ctx)
	return s, err
}

// refuseKind fails for the kinds of collection in which an id does not stand for exactly one document.
func (c collection) refuseKind(p properties) error {
	switch locale := p.Options.Collation.Locale; {
	case p.exists() && p.Type != "collection":
		return model.InvalidDefinition.Issue("%s is of the type %s, and Rootstream writes only ordinary collections", c, p.Type).
			WithHint("Name another collection.").Fatal()
	case locale != "" && locale != "simple":
		return model.InvalidDefinition.
			Issue("the collection %s has the default collation %q, under which different ids can be equal and share one document", c, locale).
			WithHint("Use a collection without a default collation. Give the collation to your own indexes and queries instead.").Fatal()
	}
	return nil
}

// refuseExpiry gives an issue if the collection drops documents by itself. A dropped document would stay missing until its rows change.
// A TTL index removes only documents that have a Date in its field, so one on any other field does no harm.
func (c collection) refuseExpiry(spec target.Spec, s state) *model.Issue {
	if s.Options.Capped {
		return new(model.TargetExpiresDocuments.Issue("the collection %s is capped, so it drops its oldest documents when it is full", c).
			WithHint("Name another collection. Or drop this one with %s.drop(), and run `rootstream start`.", c.shell()))
	}
	for _, i := range s.indexes {
		if !i.ExpireAfterSeconds.IsZero() && len(i.Key) == 1 && holdsDates(spec, i.Key[0].Key) {
			return new(model.TargetExpiresDocuments.
				Issue("the collection %s has the TTL index %q, so documents vanish by the date in their field %q", c, i.Name, i.Key[0].Key).
				WithHint("Drop it: %s.dropIndex(%s). To keep only recent documents, filter on the date in the SELECT.",
					c.shell(), document.AppendString(nil, i.Name)))
		}
	}
	return nil
}

func (c collection) warnOfConstraints(s state) (issues []model.Issue) {
	if o := s.Options; len(o.Validator) > 0 && o.ValidationLevel != "off" && o.ValidationAction != "warn" {
		issues = append(issues, model.TargetConstraint.Issue("the collection %s has a validator", c))
	}
	for _, i := range s.indexes {
		if i.isUnique() && !slices.ContainsFunc(i.Key, func(field bson.E) bool { return field.Key == idField }) {
			issues = append(issues, model.TargetConstraint.Issue("the collection %s has the unique index %q, which is not on the id", c, i.Name))
		}
	}
	return issues
}

// probeAccess checks the user's privileges. To explain a command takes the same privileges as to run it, and changes nothing.
// An upsert takes those to update and to insert, and the latter also allows creating the collection.
func (c collection) probeAccess(ctx context.Context) error {
	filter := bson.M{idField: ""}
	for _, probe := range []struct {
		verb    string
		command bson.D
	}{
		{"read", bson.D{{Key: "find", Value: c.name}, {Key: "filter", Value: filter}}},
		{"insert into and update", bson.D{
			{Key: "update", Value: c.name}, {Key: "updates", Value: bson.A{bson.M{"q": filter, "u": filter, "upsert": true}}},
		}},
		{"remove from", bson.D{{Key: "delete", Value: c.name}, {Key: "deletes", Value: bson.A{bson.M{"q": filter, "limit": 1}}}}},
	} {
		err := c.ask(ctx, probe.verb, func(ctx context.Context, on *mongo.Collection) error {
			err := on.Database().RunCommand(ctx, bson.D{{Key: "explain", Value: probe.command}, {Key: "verbosity", Value: "queryPlanner"}}).Err()
			if hasCode(err, codeNamespaceNotFound) {
				return nil // A router explains nothing in a database that is yet to be created.
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
