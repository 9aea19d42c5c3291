package rig

import (
	"encoding/json"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rootstream/rootstream/integration/mongotest"
)

// A MongoTarget is a MongoDB database with a collection for each entity.
type MongoTarget struct {
	// URL is what the pipeline connects to. A test may point it at a proxy.
	URL    string
	Server *mongotest.Server
	DB     *mongo.Database
	t      testing.TB
}

// MongoDB gives an empty database, or skips the test.
func MongoDB(t testing.TB) Target { return MongoOn(t, mongotest.Shared(t)) }

// MongoOn is an empty database on a server that the test has made itself.
func MongoOn(t testing.TB, server *mongotest.Server) *MongoTarget {
	db := server.NewDatabase()
	return &MongoTarget{URL: server.URL(db.Name()), Server: server, DB: db, t: t}
}

// Settings is the pipeline's target.
func (m *MongoTarget) Settings() Settings { return Settings{"type": "mongodb", "url": m.URL} }

// Destination is the entity's target.
func (m *MongoTarget) Destination(e *Entity) Settings {
	return Settings{"collection": e.place(), "keyMapping": Settings{"prefix": e.Prefix}}
}

// Collection gives the entity's collection, which may not exist.
func (m *MongoTarget) Collection(e *Entity) *mongo.Collection { return m.DB.Collection(e.place()) }

// Read gives the entity's collection. MongoDB keeps no version of a document, so each has the version 0.
func (m *MongoTarget) Read(_ *Deployment, e *Entity) map[string]Stored {
	m.t.Helper()
	cursor, err := m.Collection(e).Find(m.t.Context(), bson.D{})
	Must(m.t, err)
	defer cursor.Close(m.t.Context())
	stored := map[string]Stored{}
	for cursor.Next(m.t.Context()) {
		var document bson.D
		Must(m.t, cursor.Decode(&document))
		body, err := json.Marshal(fromBSON(document[1:])) // The server puts the id first.
		Must(m.t, err)
		stored[cursor.Current.Lookup("_id").StringValue()] = Stored{Body: body}
	}
	Must(m.t, cursor.Err())
	return stored
}

// fromBSON knows the types that the tests' tables use. It takes every Date for an instant.
func fromBSON(value any) any {
	switch v := value.(type) {
	case bson.D:
		fields := object{}
		for _, field := range v {
			fields[field.Key] = fromBSON(field.Value)
		}
		return fields
	case bson.A:
		for i := range v {
			v[i] = fromBSON(v[i])
		}
	case bson.Decimal128:
		return json.Number(v.String())
	case bson.DateTime:
		return v.Time().UTC().Format(time.RFC3339Nano)
	}
	return value
}
