// Package console_test works the web console in Chromium, against the built binary.
package console_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestConsole runs each scenario in a new tab that the sign-in link has opened.
// They share the browser and the deployment, and each has a pipeline of its own.
func TestConsole(t *testing.T) {
	browser := startChromium(t)
	d := rig.Deploy(t, rig.Options{AckWait: rig.Calm})
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *tab, *rig.Deployment)
	}{
		{"the sign-in link leaves no token behind", signInLink},
		{"JSON keeps its digits", exactJSON},
		{"a nested entity from an empty pipeline", nestedEntity},
		{"a NATS target with a credentials file and a domain", natsTarget},
		{"a Couchbase target that changes to a client certificate", couchbaseCertificate},
		{"untracking a table gives CDC", untrackedTable},
		{"a star, a view, the clock and no keys", freeSQL},
		{"a query into an existing table", queryToTable},
		{"a feed with a text key", feedWithATextKey},
		{"a feed's column filter shows in its mapping", filteredColumns},
		{"a table proposes a plain name for its destination", plainDestinationName},
		{"a schema change from its notification", schemaChange},
		{"a held mass delete is released", heldDelete},
		{"text stays text and keys keep their digits", hostileText},
		{"checking and repairing", repairing},
		{"an old dialog undoes nothing", oldDialogs},
		{"a look-up compares what it masks", maskedLookUp},
		{"a silent server is not shown as running", silentServer},
		{"signing out signs the other tabs out", otherTabs},
		{"a role sees what it may do", roles},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			b := openTab(browser, t, d.URL())
			b.open("/#token=" + rig.Token)
			b.control("Pipelines", "enabled")
			scenario.run(t, b, d.For(t))
		})
	}
}

// TestOperatingAPipeline has a deployment of its own, since it deletes the last entity of a SQLite file. That file could have
// the inode of an earlier scenario's deleted one, whose entities would then count as still reading it.
func TestOperatingAPipeline(t *testing.T) {
	browser := startChromium(t)
	d := rig.Deploy(t, rig.Options{AckWait: rig.Calm})
	b := openTab(browser, t, d.URL())
	b.open("/#token=" + rig.Token)
	b.control("Pipelines", "enabled")
	operating(t, b, d)
}

// pipeline describes a pipeline from SQLite with a shop of that many orders to NATS KV.
func pipeline(t *testing.T, d *rig.Deployment, name string, orders int, entities ...*rig.Entity) *rig.Pipeline {
	p := d.Pipeline(rig.SQLite(t).LoadShop(orders), rig.KV(t), entities...)
	p.Name = name
	return p
}

// retire stops a pipeline before its source goes, which would raise notifications in later scenarios.
func retire(p *rig.Pipeline) { p.Try("stop", p.Name) }

// customers is the shop's table of customers, in a bucket of that name.
func customers(bucket string) *rig.Entity {
	return &rig.Entity{Name: "customers", Place: bucket, Prefix: "C", Table: "CUSTOMERS", Root: rig.Level{
		Key: []string{"CUSTOMER_ID"}, Query: "SELECT CUSTOMER_ID, NAME, NOTE FROM CUSTOMERS",
	}}
}

// awaitState waits for the state in an entity page's heading.
func (b *tab) awaitState(state string) {
	b.t.Helper()
	b.seeIn(".heading .state", state)
}

func signInLink(t *testing.T, b *tab, _ *rig.Deployment) {
	b.look("pipelines-first")
	traces := b.text(
		`JSON.stringify([location.href, navigation.entries().map((e) => e.url), performance.getEntriesByType('resource').map((e) => e.name)])`,
	)
	if strings.Contains(traces, rig.Token) || !strings.Contains(traces, "/authentication/me") {
		t.Errorf("the address, the history and the requests are %s", traces)
	}
	b.open("/nowhere")
	b.see("There is no such page")

	b.expected = []string{"404", "TrustedHTML"}
	b.open("/pipelines/nowhere")
	b.seeIn("[role=alert]", "nowhere")
	b.look("not-found")
	if got := b.text(`try { document.body.innerHTML = '<b>'; 'taken' } catch { 'refused' }`); got != "refused" {
		t.Errorf("markup from a string is %s", got)
	}
}

func exactJSON(t *testing.T, b *tab, _ *rig.Deployment) {
	const document = `{"id":-9223372036854775808,"n":[9007199254740993,1.10,1e400,-0,0.1,7],` +
		`"__proto__":{"s":"a\"[1,:]\\"},"e":[{},[],null,true,""]}`
	got := b.text("import('/console/static/lib/json.js').then((json) => " +
		"json.stringify(json.parse(json.stringify(json.parse(String.raw`" + document + "`), '  '))))")
	if got != document {
		t.Errorf("%s came back as %s", document, got)
	}
}
