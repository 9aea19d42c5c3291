package mongodb

import (
	"context"
	"encoding/hex"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A collection is where an entity's documents are. It may not exist.
type collection struct {
	link *link
	name string
}

func (c *connection) collection(where model.Destination) (collection, error) {
	return collection{link: c.link, name: where.Collection}, checkCollectionName(c.link.address.database, where.Collection)
}

func (c collection) String() string { return c.link.address.database + "." + c.name }

// use runs one request on the collection. Its error is the driver's.
func (c collection) use(ctx context.Context, request func(context.Context, *mongo.Collection) error) error {
	return c.link.use(ctx, func(ctx context.Context, db *mongo.Database) error { return request(ctx, db.Collection(c.name)) })
}

// ask is use with an error that explains itself. The verb says what the request does to the collection.
func (c collection) ask(ctx context.Context, verb string, request func(context.Context, *mongo.Collection) error) error {
	return c.explain(ctx, verb, c.use(ctx, request))
}

func (c collection) explain(ctx context.Context, verb string, err error) error {
	if err == nil {
		return nil
	}
	return explain(ctx, err, verb+" the collection "+c.String(), c.grantHint())
}

// grantHint gives all the privileges that an entity needs.
func (c collection) grantHint() string {
	return fmt.Sprintf(`Log in as a user with the role readWrite on the database, or grant the user's own role what it needs: `+
		`db.grantPrivilegesToRole("ROLE", [{resource: {db: %[1]s, collection: %[2]s}, `+
		`actions: ["find", "insert", "update", "remove", "listIndexes"]}, `+
		`{resource: {db: %[1]s, collection: ""}, actions: ["listCollections"]}])`,
		document.AppendString(nil, c.link.address.database), document.AppendString(nil, c.name))
}

// shell is the collection in a command of mongosh.
func (c collection) shell() string {
	return fmt.Sprintf("db.getSiblingDB(%s).getCollection(%s)",
		document.AppendString(nil, c.link.address.database), document.AppendString(nil, c.name))
}

// properties are what the server's catalog says of a collection.
type properties struct {
	// Type is "collection", "view" or "timeseries". It is empty if there is nothing of the name.
	Type    string `bson:"type"`
	Options struct {
		Capped    bool `bson:"capped"`
		Collation struct {
			Locale string `bson:"locale"`
		} `bson:"collation"`
		Validator        bson.D `bson:"validator"`
		ValidationLevel  string `bson:"validationLevel"`
		ValidationAction string `bson:"validationAction"`
	} `bson:"options"`
	Info struct {
		UUID bson.Binary `bson:"uuid"`
	} `bson:"info"`
}

func (p properties) exists() bool { return p.Type != "" }

func (p properties) uuid() string { return hex.EncodeToString(p.Info.UUID.Data) }

func (c collection) properties(ctx context.Context) (properties, error) {
	var found []properties
	err := c.ask(ctx, "look up", func(ctx context.Context, on *mongo.Collection) error {
		cursor, err := on.Database().ListCollections(ctx, bson.M{"name": c.name})
		if err != nil {
			return err
		}
		return cursor.All(ctx, &found)
	})
	if err != nil || len(found) == 0 {
		return properties{}, err
	}
	return found[0], nil
}

// An index is one of a collection's indexes. The server keeps an option in the type that its creator gave it.
type index struct {
	Name               string        `bson:"name"`
	Key                bson.D        `bson:"key"`
	Unique             bson.RawValue `bson:"unique"`
	ExpireAfterSeconds bson.RawValue `bson:"expireAfterSeconds"`
}

func (i index) isUnique() bool {
	flag, _ := i.Unique.BooleanOK()
	number, _ := i.Unique.AsInt64OK()
	return flag || number != 0
}

func (c collection) indexes(ctx context.Context) (indexes []index, err error) {
	err = c.ask(ctx, "list the indexes of", func(ctx context.Context, on *mongo.Collection) error {
		cursor, err := on.Indexes().List(ctx)
		if hasCode(err, codeNamespaceNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return cursor.All(ctx, &indexes)
	})
	return indexes, err
}

func (c collection) notFound() error {
	return model.TargetNotFound.Issue("the collection %s does not exist", c).
		WithHint("Run `rootstream start`, which creates the collection and fills it again.").Fatal()
}
