package main

import (
	"encoding/json"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/integration/rig"
)

// A mongoStore is a replica set of one member.
type mongoStore struct {
	*rig.MongoTarget
	t *session
	// plain is the baselines' collection. Like Rootstream's, its writes are journaled and are not retried by the driver.
	plain *mongo.Collection
}

func inMongoDB(run func(*bench, storeShop) figure) func(*bench) []figure {
	return inStore("MongoDB", startMongoDB, run)
}

func startMongoDB(t *session) documentStore {
	target := rig.MongoOn(t, mongotest.Private(t, mongotest.Options{}))
	durable := &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
	client, err := mongo.Connect(mongooptions.Client().ApplyURI(target.URL).SetWriteConcern(durable).SetRetryWrites(false))
	rig.Must(t, err)
	t.Cleanup(func() { _ = client.Disconnect(t.Context()) })
	return mongoStore{MongoTarget: target, t: t, plain: client.Database(target.DB.Name()).Collection("plain")}
}

func (m mongoStore) PID() int { return m.Server.PID() }

// Rest has the server write a checkpoint.
func (m mongoStore) Rest() {
	rig.Must(m.t, m.Server.Client.Database("admin").RunCommand(m.t.Context(), bson.M{"fsync": 1}).Err())
}

// A mongoOrder gives an order the fields, the order and the types that it has in Rootstream's collection.
type mongoOrder struct {
	ID           string `bson:"_id"           json:"-"`
	OrderID      int64  `bson:"order_id"      json:"order_id"`
	OrderNo      string `bson:"order_no"      json:"order_no"`
	CustomerName string `bson:"customer_name" json:"customer_name"`
	Lines        []struct {
		OrderID   int64           `bson:"order_id"   json:"order_id"`
		LineNo    int64           `bson:"line_no"    json:"line_no"`
		SKU       string          `bson:"sku"        json:"sku"`
		Quantity  int64           `bson:"qty"        json:"qty"`
		UnitPrice bson.Decimal128 `bson:"unit_price" json:"-"`
		Price     json.Number     `bson:"-"          json:"unit_price"`
	} `bson:"lines" json:"lines"`
	Shipment struct {
		OrderID    int64  `bson:"order_id"    json:"order_id"`
		Carrier    string `bson:"carrier"     json:"carrier"`
		TrackingNo string `bson:"tracking_no" json:"tracking_no"`
	} `bson:"shipment" json:"shipment"`
}

func (m mongoStore) convert(document readyDocument) bson.Raw {
	order := mongoOrder{ID: document.id}
	err := json.Unmarshal(document.body, &order)
	rig.Must(m.t, err)
	for i, line := range order.Lines {
		order.Lines[i].UnitPrice, err = bson.ParseDecimal128(line.Price.String())
		rig.Must(m.t, err)
	}
	converted, err := bson.Marshal(order)
	rig.Must(m.t, err)
	return converted
}

func (m mongoStore) Load(_ *rig.Entity, documents []readyDocument) time.Duration {
	converted := make([]bson.Raw, len(documents))
	for i, document := range documents {
		converted[i] = m.convert(document)
	}
	rig.Must(m.t, m.plain.Database().CreateCollection(m.t.Context(), m.plain.Name()))
	return timed(func() {
		for bulk := range slices.Chunk(converted, bulkSize) {
			_, err := m.plain.InsertMany(m.t.Context(), bulk, mongooptions.InsertMany().SetOrdered(false))
			rig.Must(m.t, err)
		}
	})
}

func (m mongoStore) Put(document readyDocument) {
	result, err := m.plain.ReplaceOne(m.t.Context(), bson.M{"_id": document.id}, m.convert(document))
	rig.Must(m.t, err)
	if result.ModifiedCount != 1 {
		m.t.Fatalf("the plain loop did not change %s", document.id)
	}
}

func (m mongoStore) Showing(e *rig.Entity, orders []int, orderNo string) (shown []int) {
	var ids []string
	for _, order := range orders {
		ids = append(ids, idOfOrder(order))
	}
	filter := bson.M{"_id": bson.M{"$in": ids}, "order_no": orderNo}
	cursor, err := m.Collection(e).Find(m.t.Context(), filter, mongooptions.Find().SetProjection(bson.M{"order_id": 1}))
	rig.Must(m.t, err)
	var found []mongoOrder
	rig.Must(m.t, cursor.All(m.t.Context(), &found))
	for _, order := range found {
		shown = append(shown, int(order.OrderID))
	}
	return shown
}
