package mongodb

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	pageSize = 1000
	// idsPerRequest ids of the greatest length fit in one command.
	idsPerRequest = 2000
)

// A destination is one entity's collection, with the types of its documents.
type destination struct {
	collection
	spec   target.Spec
	schema *schema
	share  *target.Share
	// filling is set while the batches of a snapshot find none of their ids in use.
	filling atomic.Bool
}

// find calls found with each stored document that has one of the ids. The document is valid only during the call.
func (d *destination) find(ctx context.Context, ids []string, found func(id string, stored bsoncore.Document)) error {
	possible := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(id) > maxIDBytes })
	for some := range slices.Chunk(possible, idsPerRequest) {
		err := d.ask(ctx, "read", func(ctx context.Context, on *mongo.Collection) error {
			// With room for one more, the server closes the cursor with its first reply.
			cursor, err := on.Find(ctx, bson.M{idField: bson.M{"$in": some}}, options.Find().SetBatchSize(int32(len(some)+1)))
			if err != nil {
				return err
			}
			defer func() { _ = cursor.Close(ctx) }()
			for cursor.Next(ctx) {
				if id, ok := cursor.Current.Lookup(idField).StringValueOK(); ok {
					found(id, bsoncore.Document(cursor.Current))
				}
			}
			return cursor.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *destination) Get(ctx context.Context, ids []string) ([][]byte, error) {
	byID := make(map[string][]byte, len(ids))
	if err := d.find(ctx, ids, func(id string, stored bsoncore.Document) { byID[id] = d.schema.decode(stored) }); err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(ids))
	for i, id := range ids {
		bodies[i] = byID[id]
	}
	return bodies, nil
}

// Equal allows for the few values that are read back in another spelling, such as a string with needless escapes in a JSON column.
func (d *destination) Equal(stored, want []byte) bool {
	if bytes.Equal(stored, want) {
		return true
	}
	written, err := d.schema.encode("", want)
	return err == nil && bytes.Equal(stored, d.schema.decode(written))
}

// List pages through the index of the ids, and holds no cursor between pages. It leaves out ids that are not strings.
func (d *destination) List(ctx context.Context, prefix string, page func(ids []string) error) error {
	from := bson.M{"$gte": prefix}
	for {
		ids, err := d.idsFrom(ctx, from)
		if err != nil {
			return err
		}
		if past := slices.IndexFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) }); past >= 0 {
			ids = ids[:past]
		}
		if len(ids) == 0 {
			return nil
		}
		from = bson.M{"$gt": ids[len(ids)-1]}
		if err := page(ids); err != nil || len(ids) < pageSize {
			return err
		}
	}
}

// idsFrom reads a page of ids in the order of their bytes. A comparison with a string matches only strings.
func (d *destination) idsFrom(ctx context.Context, from bson.M) (ids []string, err error) {
	err = d.ask(ctx, "list the ids of", func(ctx context.Context, on *mongo.Collection) error {
		byID := bson.M{idField: 1}
		cursor, err := on.Find(ctx, bson.M{idField: from},
			options.Find().SetProjection(byID).SetSort(byID).SetLimit(pageSize).SetBatchSize(pageSize+1))
		if err != nil {
			return err
		}
		defer func() { _ = cursor.Close(ctx) }()
		for cursor.Next(ctx) {
			if id, ok := cursor.Current.Lookup(idField).StringValueOK(); ok {
				ids = append(ids, id)
			}
		}
		return cursor.Err()
	})
	return ids, err
}

// Empty deletes the documents and does not drop the collection, so its indexes and its validator stay.
func (d *destination) Empty(ctx context.Context, prefix string, ours func(id string) bool) error {
	return d.List(ctx, prefix, func(ids []string) error {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(id) > maxIDBytes || ours != nil && !ours(id) })
		return d.ask(ctx, "empty", func(ctx context.Context, on *mongo.Collection) error {
			_, err := on.DeleteMany(ctx, bson.M{idField: bson.M{"$in": ids}})
			return err
		})
	})
}
