package natslink_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/feed"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// asThePageSays opens a target as a user who has only the subjects that a page of the manual lists.
func asThePageSays(t *testing.T, page string, open target.Opener) target.Target {
	t.Helper()
	text, err := os.ReadFile("../../../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "## Privileges")
	rights := &server.Permissions{Publish: &server.SubjectPermission{}, Subscribe: &server.SubjectPermission{}}
	for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(section, -1) {
		to := rights.Publish
		if strings.HasPrefix(quoted[1], "_INBOX") {
			to = rights.Subscribe
		}
		to.Allow = append(to.Allow, quoted[1])
	}
	if len(rights.Publish.Allow) == 0 || len(rights.Subscribe.Allow) == 0 {
		t.Fatalf("%s lists no privileges", page)
	}
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoLog: true, NoSigs: true,
		Users: []*server.User{{Username: "app", Password: "secret", Permissions: rights}},
	})
	if err != nil {
		t.Fatal(err)
	}
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	to, err := open(model.Target{URL: nats.ClientURL(), Username: "app", Password: "secret"})
	if err == nil {
		t.Cleanup(func() { _ = to.Close() })
		err = to.Ping(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return to
}

func TestABucketNeedsOnlyThePrivilegesOfItsPage(t *testing.T) {
	t.Parallel()
	spec := targettest.Spec()
	spec.Destination.Bucket = "orders"
	f := targettest.Prepared(t, asThePageSays(t, "nats-kv.md", natskv.Opener(nil)), spec)
	items := targettest.Items(100, "first")
	f.Writes(target.Written, items...)
	f.Lists("", items...)
	f.Writes(target.Deleted, target.Document{ID: items[0].ID})
}

func TestAFeedNeedsOnlyThePrivilegesOfItsPage(t *testing.T) {
	t.Parallel()
	f := targettest.Prepared(t, asThePageSays(t, "feed.md", feed.Opener(nil)), targettest.Spec())
	f.Writes(target.Written, targettest.Items(3, "first")...)
}
