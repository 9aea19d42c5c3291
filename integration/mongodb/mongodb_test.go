// Package mongodb_test runs the built binary with a real MongoDB as its target.
package mongodb_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A lab is a pipeline into a database of its own. e is its first entity.
type lab struct {
	*rig.Pipeline
	t      *testing.T
	e      *rig.Entity
	target *rig.MongoTarget
}

func newLab(t *testing.T, source *rig.Source, e *rig.Entity) *lab {
	target := rig.MongoOn(t, mongotest.Shared(t))
	return &lab{Pipeline: rig.Deploy(t, rig.Options{}).Pipeline(source, target, e), t: t, e: e, target: target}
}

func (l *lab) collection() *mongo.Collection { return l.target.Collection(l.e) }

// holds fails the test unless the server's own Extended JSON of a document is this.
func (l *lab) holds(id, want string) {
	l.t.Helper()
	stored, err := l.collection().FindOne(l.t.Context(), bson.M{"_id": id}).Raw()
	rig.Must(l.t, err)
	got, err := bson.MarshalExtJSON(stored, true, false)
	if want = `{"_id":"` + id + `",` + strings.Join(strings.Fields(want), "") + `}`; err != nil || string(got) != want {
		l.t.Errorf("the server has\n%s, want\n%s; %v", got, want, err)
	}
}

// refuses fails the test unless a command fails with all these texts in its output.
func (l *lab) refuses(args []string, texts ...string) {
	l.t.Helper()
	result := l.Try(args...)
	for _, text := range texts {
		if result.Status == 0 || !strings.Contains(result.Out+result.Err, text) {
			l.t.Errorf("%v gave %+v, want a failure with %q", args, result, text)
		}
	}
}

func TestEverySourceConverges(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *rig.Source{
		"PostgreSQL": rig.Postgres, "SQLite": rig.SQLite, "SQL Server": rig.SQLServer, "Change Tracking": rig.ChangeTracking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, open(t).LoadShop(40), rig.Orders())
			l.Apply()
			l.Converge()
			l.Source.Exec("UPDATE CUSTOMERS SET NAME = 'Zoe'", "DELETE FROM ORDERS WHERE ORDER_ID < 5", "INSERT INTO ORDERS VALUES (99, 'new', 1)")
			l.Converge()
			l.Run("verify", l.Of(l.e))
		})
	}
}

func TestValuesGetTheirTypesAndCompareExactly(t *testing.T) {
	t.Parallel()
	const forty = "1234567890123456789012345678901234567.891"
	source := rig.Postgres(t)
	source.Exec(
		"CREATE TABLE kits (id int PRIMARY KEY, code uuid, ratio float8, tags numeric[], extra jsonb, serial bigint)",
		"CREATE TABLE parts (id int, n int, price numeric, made timestamptz, photo bytea, PRIMARY KEY (id, n))",
		`INSERT INTO kits VALUES (1, '00112233-4455-6677-8899-aabbccddeeff', 2, '{1.50}', '{"$a": 1}', 9007199254740993)`,
		`INSERT INTO parts VALUES (1, 1, 24.90, '1970-01-01 00:00:00.25Z', '\x00ff'), (1, 2, `+forty+`, '2024-02-29 13:05:00.123456Z', NULL)`,
	)
	id := []string{"id"}
	l := newLab(t, source, &rig.Entity{Name: "kits", Prefix: "KIT", Options: rig.Settings{"nestLabels": true}, Root: rig.Level{
		Key: id, Query: `SELECT k.serial, k.id, k.code AS "label.code", k.ratio, k.tags, k.extra FROM kits k`,
		Children: []rig.Level{{Name: "parts", Key: []string{"id", "n"}, Link: id, OrderBy: []string{"n"},
			Query:  "SELECT p.id, p.n, p.price, p.made, p.photo FROM parts p",
			Fields: map[string]rig.Field{"id": {Drop: true}, "n": {Type: "string"}},
		}},
	}})
	l.Apply()
	l.Wait()
	const want = `"serial": {"$numberLong": "9007199254740993"}, "id": {"$numberLong": "1"},
		"label": {"code": {"$binary": {"base64": "ABEiM0RVZneImaq7zN3u/w==", "subType": "04"}}},
		"ratio": {"$numberDouble": "2.0"}, "tags": [{"$numberDecimal": "1.5"}], "extra": {"$a": {"$numberLong": "1"}},
		"parts": [
			{"n": "1", "price": {"$numberDecimal": "24.9"}, "made": {"$date": {"$numberLong": "250"}},
				"photo": {"$binary": {"base64": "AP8=", "subType": "00"}}},
			{"n": "2", "price": "` + forty + `", "made": "2024-02-29T13:05:00.123456Z", "photo": null}]`
	l.holds("KIT::1", want)
	l.Run("verify", l.Of(l.e))
	got := strings.Join(strings.Fields(l.Run("get", l.Of(l.e), "1")), "")
	for _, value := range []string{`"price":` + forty, `"1970-01-01T00:00:00.25Z"`, `"00112233-4455-6677-8899-aabbccddeeff"`, `"AP8="`} {
		if !strings.Contains(got, value) {
			t.Errorf("get lacks %s in %s", value, got)
		}
	}

	// The same number in another type differs, and a sweep repairs it and removes an orphan.
	_, err := l.collection().UpdateByID(t.Context(), "KIT::1", bson.M{"$set": bson.M{"ratio": int32(2)}})
	rig.Must(t, err)
	_, err = l.collection().InsertOne(t.Context(), bson.M{"_id": "KIT::2"})
	rig.Must(t, err)
	l.refuses([]string{"verify", l.Of(l.e)}, "ratio", "KIT::2")
	l.Run("reconcile", l.Of(l.e), "--yes")
	l.Wait()
	l.holds("KIT::1", want)
	l.Run("verify", l.Of(l.e))
}

func TestATableEntityFollowsSchemaChanges(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Exec("CREATE TABLE items (id int PRIMARY KEY, qty int)", "INSERT INTO items VALUES (1, 5), (2, 6)")
	l := newLab(t, source, &rig.Entity{Name: "items", Prefix: "I", Table: "public.items", Settings: rig.Settings{"schemaChanges": "evolve"}})
	l.Apply()
	l.Wait()
	source.Exec("ALTER TABLE items ADD due date DEFAULT '1970-01-02'")
	l.Wait()
	const due = `"due": {"$date": {"$numberLong": "86400000"}}`
	l.holds("I::1", `"id": {"$numberLong": "1"}, "qty": {"$numberLong": "5"},`+due)

	// The JSON of this column stays as it is, and its BSON type does not.
	source.Exec("ALTER TABLE items ALTER qty TYPE numeric(20,2)")
	l.Wait()
	l.holds("I::1", `"id": {"$numberLong": "1"}, "qty": {"$numberDecimal": "5"},`+due)
	l.Run("verify", l.Of(l.e))
}

func TestConstraintsAndLimitsOfTheCollection(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Exec("CREATE TABLE seats (id int PRIMARY KEY, place int, extra jsonb)",
		"INSERT INTO seats SELECT n, n FROM generate_series(1, 20) n")
	root := rig.Level{Key: []string{"id"}, Query: "SELECT id, place, extra FROM seats"}
	l := newLab(t, source, &rig.Entity{Name: "seats", Prefix: "S", Root: root})
	positive := options.CreateCollection().SetValidator(bson.M{"place": bson.M{"$gt": 0}})
	rig.Must(t, l.target.DB.CreateCollection(t.Context(), "seats", positive))
	unique := mongo.IndexModel{Keys: bson.M{"place": 1}, Options: options.Index().SetUnique(true)}
	_, err := l.collection().Indexes().CreateOne(t.Context(), unique)
	rig.Must(t, err)
	l.Apply()
	l.Converge()
	source.Exec("UPDATE seats SET place = 21 - place")
	l.Converge()

	for place, reason := range map[string]string{"-1": "validation", "1": "place_1"} {
		source.Exec("UPDATE seats SET place = " + place + " WHERE id = 1")
		if failure := l.Await(l.e, "FAILED", "TARGET_REJECTED_ROW").Error; !strings.Contains(failure.Detail, reason) {
			t.Errorf("the error is %+v, want %q in its detail", failure, reason)
		}
		source.Exec("UPDATE seats SET place = 20 WHERE id = 1")
		l.Run("start", l.Of(l.e))
		l.Converge()
	}

	source.Exec("UPDATE seats SET extra = (repeat('[', 100) || repeat(']', 100))::jsonb WHERE id = 2")
	rig.Until(t, "the root is skipped", func() bool { return len(l.Notified("DATA_MODEL_ROOTS_SKIPPED")) > 0 })
	source.Exec("UPDATE seats SET extra = '[]'")
	l.Converge()
}

func TestALostCollectionIsFilledAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t, rig.SQLite(t).LoadShop(40), rig.Orders())
	l.Apply()
	l.Converge()

	_, err := l.collection().DeleteMany(t.Context(), bson.D{})
	rig.Must(t, err)
	l.Converge()

	rig.Must(t, l.target.DB.Drop(t.Context()))
	l.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'changed' WHERE ORDER_ID = 1")
	l.Await(l.e, "FAILED", "TARGET_NOT_FOUND")
	l.Run("start", l.Of(l.e))
	l.Converge()

	_, err = l.collection().InsertMany(t.Context(), []bson.M{{"_id": "ORDER::77"}, {"_id": "theirs"}})
	rig.Must(t, err)
	l.Run("start", l.Of(l.e), "--empty-first", "--yes")
	l.Wait()
	if stored := l.Read(l.e); len(stored) != 41 || stored["theirs"].Body == nil {
		t.Errorf("%d documents are left, want the 40 orders and the one of another program", len(stored))
	}
}

func TestInitAndPlan(t *testing.T) {
	t.Parallel()
	l := newLab(t, rig.SQLite(t).LoadShop(3), rig.Orders())
	l.e.Root.Query = `SELECT o.ORDER_ID, o.ORDER_NO AS "$no", o.CUSTOMER_ID AS _id FROM ORDERS o`
	l.refuses([]string{"plan", "-f", l.File()}, "UNSUPPORTED_BY_CONNECTOR", `"$no"`, `"_id"`)

	file := filepath.Join(t.TempDir(), "drafted.yaml")
	drafted := l.Run("init", "drafted", "--source-type", "sqlite", "--source-url", l.Source.URL,
		"--enable-capture", "--target-type", "mongodb")
	rig.Must(t, os.WriteFile(file, []byte(strings.Replace(drafted, "${DRAFTED_TARGET_URL}", l.target.URL, 1)), 0o600))
	l.Run("apply", "-f", file, "--start")
	l.Run("wait", "drafted")
	l.holds("ORDERS::2", `"ORDER_ID": {"$numberLong": "2"}, "ORDER_NO": "SO-2", "CUSTOMER_ID": {"$numberLong": "1"}`)

	// Another pipeline may not write the same ids, however it spells the address.
	l.e.Root, l.e.Prefix = rig.Orders().Root, "ORDERS"
	l.target.URL = strings.Replace(l.target.URL, "127.0.0.1", "localhost", 1)
	l.refuses([]string{"apply", "-f", l.File()}, "DOCUMENT_KEYSPACE_SHARED")
}
