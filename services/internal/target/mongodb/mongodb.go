// Package mongodb keeps documents in the collections of a MongoDB database, on MongoDB 5.0 or later.
package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	// inFlight is the most batches that one connection writes at once. It leaves room for reads in the driver's pool of 100.
	inFlight = 64
	// oldestWireVersion is that of MongoDB 5.0, the first to store any name that a JSON column can have.
	oldestWireVersion = 13
)

// Open is the target.Opener of MongoDB.
func Open(given model.Target) (target.Target, error) {
	address, err := readSettings(given)
	if err != nil {
		return nil, err
	}
	return &connection{link: &link{address: address}, shares: target.NewShares(inFlight)}, nil
}

// A connection holds what a pipeline's entities share.
type connection struct {
	link   *link
	shares *target.Shares
}

// Ping makes a new connection, because an open one would keep working after the password has changed.
func (c *connection) Ping(ctx context.Context) error {
	fresh := &link{address: c.link.address}
	defer fresh.close()
	if err := fresh.checkServer(ctx); err != nil {
		return final(err)
	}
	// With these options, every user who has logged in may ask.
	err := fresh.use(ctx, func(ctx context.Context, db *mongo.Database) error {
		_, err := db.ListCollectionNames(ctx, bson.M{"name": ""}, options.ListCollections().SetAuthorizedCollections(true))
		return err
	})
	return final(explain(ctx, err, "use the database", "Give the target a username and a password."))
}

func (c *connection) Close() error {
	c.link.close()
	return nil
}

func (c *connection) Open(_ context.Context, spec target.Spec) (target.Destination, error) {
	found, err := c.collection(spec.Destination)
	if err != nil {
		return nil, err
	}
	return &destination{collection: found, spec: spec, schema: schemaOf(spec.Source, spec.Outline()), share: c.shares.Of(spec.Entity)}, nil
}

// A hello is how a server describes itself. It takes no privilege.
type hello struct {
	IsWritablePrimary bool `bson:"isWritablePrimary"`
	MaxWireVersion    int  `bson:"maxWireVersion"`
	// Msg is "isdbgrid" on a router of a sharded cluster.
	Msg             string   `bson:"msg"`
	SetName         string   `bson:"setName"`
	Hosts           []string `bson:"hosts"`
	TopologyVersion struct {
		ProcessID bson.ObjectID `bson:"processId"`
	} `bson:"topologyVersion"`
	LastWrite struct {
		OpTime struct {
			Term int64 `bson:"t"`
		} `bson:"opTime"`
	} `bson:"lastWrite"`
}

func (h hello) isRouter() bool { return h.Msg == "isdbgrid" }

func (h hello) hasTransactions() bool { return h.SetName != "" || h.isRouter() }

func (l *link) hello(ctx context.Context) (h hello, err error) {
	err = l.use(ctx, func(ctx context.Context, db *mongo.Database) error {
		return db.RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&h)
	})
	return h, explain(ctx, err, "reach MongoDB", "Give the target a username and a password.")
}

// checkServer fails if the url leads to a server that cannot take the documents.
func (l *link) checkServer(ctx context.Context) error {
	h, err := l.hello(ctx)
	switch {
	case err != nil:
		return err
	case h.MaxWireVersion < oldestWireVersion:
		return model.UnsupportedByConnector.Issue("the server is older than MongoDB 5.0").WithHint("Upgrade it.").Fatal()
	case !h.IsWritablePrimary:
		return model.TargetUnavailable.Issue("the MongoDB server that the url leads to is not a primary").
			WithHint("Name the members of the replica set in the url, and leave directConnection out.").Transient()
	}
	return nil
}
