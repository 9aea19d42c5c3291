package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/streamstest"
	"github.com/rootstream/rootstream/streams/timing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clientOn(t *testing.T, url string, o broker.Options) *broker.Client {
	t.Helper()
	conn, err := broker.Connect(t.Context(), broker.ConnectOptions{URL: url})
	must(t, err)
	t.Cleanup(conn.Close)
	client, err := broker.Open(t.Context(), conn, o)
	must(t, err)
	return client
}

func TestSizeLimitsAreSetOnlyWhereRequiredAndNeverLowered(t *testing.T) {
	t.Parallel()
	account := func(limits string) string {
		return "no_auth_user: app\naccounts: {shop: {jetstream: {" + limits + "}, users: [{user: app, password: x}]}}\n"
	}
	server := rig.NATSWith(t, "", account("max_file: -1"))
	client := clientOn(t, server.URL(), broker.Options{})
	configOf := func(stream string) jetstream.StreamConfig {
		found, err := client.JetStream().Stream(t.Context(), stream)
		must(t, err)
		return found.CachedInfo().Config
	}
	open := func(name string, ttl time.Duration) *broker.Bucket {
		bucket, err := client.Bucket(t.Context(), name, "", ttl)
		must(t, err)
		return bucket
	}
	fill := func(bucket *broker.Bucket, keys int) (err error) {
		for i := 0; i < keys && err == nil; i++ {
			_, err = bucket.Put(t.Context(), fmt.Sprint(i), make([]byte, 400<<10))
		}
		return err
	}
	must(t, fill(open("old", 0), 5))

	server.Reload(account("max_bytes_required: true, disk_max_stream_bytes: 1MiB"))
	client = clientOn(t, server.URL(), broker.Options{})
	for _, stream := range []string{"KV_old", "OBJ_rootstream_spill"} {
		if open("old", 0); configOf(stream).MaxBytes > 0 {
			t.Errorf("%s had no limit, and has got one of %d bytes", stream, configOf(stream).MaxBytes)
		}
	}
	added := open("new", 0)
	if err := fill(added, 5); err == nil {
		t.Error("a bucket of 1 MiB took 2")
	}
	if _, err := added.Get(t.Context(), "0"); err != nil {
		t.Errorf("a full bucket gave %v for its oldest key", err)
	}

	server.Reload(account("max_bytes_required: true"))
	raised := configOf("KV_new")
	raised.MaxBytes = 1 << 30
	_, err := client.JetStream().UpdateStream(t.Context(), raised)
	must(t, err)
	if open("new", 0); configOf("KV_new").MaxBytes != raised.MaxBytes {
		t.Errorf("a limit that was raised is now %d bytes", configOf("KV_new").MaxBytes)
	}
	if _, err := open("old", time.Hour).Get(t.Context(), "0"); err != nil || configOf("KV_old").MaxAge != time.Hour {
		t.Errorf("a bucket whose TTL had to change gave %v, and has %v", err, configOf("KV_old").MaxAge)
	}
}

func TestAnExchangeEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	conn, err := nats.Connect(streamstest.Server(t).URL(), nats.Token(streamstest.Token), nats.Timeout(time.Minute))
	must(t, err)
	defer conn.Close()
	exchange, cancel := broker.Exchange(t.Context(), conn, time.Hour)
	defer cancel()
	if timing.Sleep(exchange, 500*time.Millisecond) != nil {
		t.Fatal("it ended on a connection that lives")
	}
	must(t, conn.ForceReconnect())
	streamstest.Eventually(t, "the exchange has ended", func() bool { return exchange.Err() != nil })
}
