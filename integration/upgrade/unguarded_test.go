package upgrade_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// The release published tables with nothing to keep their writes working after the loss of a key.
func TestEntitiesWithoutTheGuardGoOnAndAreMadeSafe(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		for name, enableCapture := range map[string]bool{"an owner's login": true, "a DBA's publication": false} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				upgradeUnguarded(t, r, enableCapture)
			})
		}
	})
}

func upgradeUnguarded(t *testing.T, r *release, enableCapture bool) {
	source := rig.Postgres(t)
	needsScript := !enableCapture || postgrestest.Major(t, source.URL) >= 18
	address, err := url.Parse(source.URL)
	rig.Must(t, err)
	login := "owner_of_" + address.Path[1:]
	source.Exec("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2)",
		"CREATE TABLE parcel (order_id int, line int, PRIMARY KEY (order_id, line)); INSERT INTO parcel VALUES (1, 1), (2, 2)",
		"CREATE TABLE line (id int PRIMARY KEY, order_id int, qty int); INSERT INTO line VALUES (1, 1, 5), (2, 2, 6)",
		fmt.Sprintf(`CREATE ROLE %s LOGIN REPLICATION; GRANT CREATE ON DATABASE %s TO %[1]s;
			ALTER TABLE orders OWNER TO %[1]s; ALTER TABLE parcel OWNER TO %[1]s; ALTER TABLE line OWNER TO %[1]s`, login, address.Path[1:]))
	address.User = url.User(login)
	source.URL = address.String()

	// Under FULL a line could get another route than the one that the release has planned.
	orders := &rig.Entity{Name: "orders", Prefix: "O", Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM orders"}}
	orders.Root.Children = []rig.Level{{
		Name: "parcels", Key: []string{"order_id", "line"}, Link: []string{"order_id=id"},
		Query: "SELECT p.order_id, p.line, l.qty FROM parcel p JOIN line l ON l.id = p.line AND l.order_id = p.order_id",
	}}
	u := startRelease(t, r)
	p := u.pipeline("shop", source, rig.KV(t), orders)
	p.Limits["enableCapture"] = enableCapture
	if !enableCapture {
		source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
	}
	p.Apply()
	p.Converge()
	status, sweep := p.Status(orders), p.LastSweep(orders)
	u.kill()

	source.Exec("UPDATE line SET qty = 7")
	u.startToday()
	p.Converge()
	u.checkUnchanged(p.File())
	if needsScript {
		rig.Until(t, "status warns", func() bool { return p.Status(orders).Warns("PUBLICATION_UNGUARDED") })
		source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
	} else {
		rig.Until(t, "each table has FULL", func() bool {
			return source.Count("SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relreplident = 'f'") == 3
		})
	}
	rig.Must(t, source.Commit("ALTER TABLE line DROP CONSTRAINT line_pkey", "UPDATE line SET qty = 8",
		"ALTER TABLE line ADD PRIMARY KEY (id)"))
	p.Converge()
	u.checkUnchanged(p.File())
	u.checkNoSnapshotOrSweep(p, orders, status, sweep)
}
