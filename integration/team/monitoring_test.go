package team_test

import (
	"archive/zip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
)

// supportBundle gives the files of a bundle by name.
func supportBundle(t *testing.T, d *rig.Deployment) map[string]string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.zip")
	d.Run("support-bundle", path)
	archive, err := zip.OpenReader(path)
	rig.Must(t, err)
	defer archive.Close()
	files := map[string]string{}
	for _, file := range archive.File {
		content, err := file.Open()
		rig.Must(t, err)
		text, err := io.ReadAll(content)
		rig.Must(t, err)
		files[file.Name] = string(text)
	}
	return files
}

func scrape(t *testing.T, process *rig.Process) string {
	t.Helper()
	reply, err := http.Get(process.URL + "/metrics")
	rig.Must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	rig.Must(t, err)
	return string(text)
}

// A metricWatch notes which metrics have been seen above zero.
type metricWatch struct {
	t     *testing.T
	d     *rig.Deployment
	known map[string]bool
	moved map[string]bool
}

var (
	metricType = regexp.MustCompile(`(?m)^# TYPE rootstream_(\w+) `)
	nonZero    = regexp.MustCompile(`(?m)^rootstream_(\w+?)(?:_count)?(?:\{.*entity="orders",.*pipeline="shop".*\})? (?:[1-9]|0\.)`)
)

func (w *metricWatch) await(names ...string) {
	w.t.Helper()
	rig.Eventually(w.t, func() string {
		for _, process := range w.d.Processes {
			if !process.Running() {
				continue
			}
			text := scrape(w.t, process)
			for _, match := range metricType.FindAllStringSubmatch(text, -1) {
				w.known[match[1]] = true
			}
			for _, match := range nonZero.FindAllStringSubmatch(text, -1) {
				w.moved[match[1]] = true
			}
		}
		if still := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return w.moved[name] }); len(still) > 0 {
			return strings.Join(still, ", ") + " did not move"
		}
		return ""
	})
}

func TestEveryMetricMoves(t *testing.T) {
	t.Parallel()
	bucket := rig.CouchbaseOn(t, couchbasetest.NewStandIn(t, couchbase.Config{}))
	source := rig.SQLServer(t).LoadShop(20)
	source.Exec("CREATE TABLE NOTES (ID INT NOT NULL PRIMARY KEY, ORDER_ID INT, NOTE NVARCHAR(40))")
	orders := rig.Orders()
	orders.Root.Children = append(orders.Root.Children, rig.Level{
		Name: "note", One: true, Key: []string{"ORDER_ID"}, Link: []string{"ORDER_ID"}, Query: "SELECT n.ORDER_ID, n.NOTE FROM NOTES n",
	})
	d := rig.Deploy(t, rig.Options{Processes: []string{"control,capture,deriver,assembler", "writer"}, AckWait: 2 * time.Second})
	p := d.Pipeline(source, bucket, orders)
	control := d.Processes[0]
	writer := d.Processes[1]
	watch := &metricWatch{t, d, map[string]bool{}, map[string]bool{}}
	inState := func(state string) {
		t.Helper()
		rig.Until(t, "the gauge says "+state+" alone", func() bool {
			return control.Metric("rootstream_entity_state", `state="`+state+`"`) == 1 && control.Metric("rootstream_entity_state") == 1
		})
	}
	p.Apply()
	p.Converge()
	inState("RUNNING")

	source.Exec("UPDATE CUSTOMERS SET NOTE = 'not read'", "UPDATE ORDER_LINES SET QTY = 2", "DELETE FROM ORDERS WHERE ORDER_ID = 1",
		"INSERT INTO NOTES VALUES (1, NULL, 'no order'), (2, 2, 'one'), (3, 2, 'and another')")
	watch.await("datamodel_window_changes_total", "datamodel_affected_roots_total", "datamodel_missing_roots_total",
		"datamodel_irrelevant_updates_total", "datamodel_fanout_roots", "datamodel_derivation_seconds", "datamodel_reread_seconds",
		"datamodel_dropped_rows_total", "datamodel_skipped_roots_total", "skipped_roots", "documents_total", "write_seconds",
		"commit_to_target_seconds", "retention_left_seconds", "entity_state", "status_readable")

	bucket.StandIn.Inject(couchbase.Fault{Effect: couchbase.TemporaryFailure, On: couchbase.Write})
	source.Exec("UPDATE ORDERS SET ORDER_NO = 'held up'")
	rig.Until(t, "documents wait and the lag grows", func() bool {
		return control.Metric("rootstream_queue_messages", `stage="docs"`) > 0 && control.Metric("rootstream_lag_seconds") > 1
	})
	watch.await("lag_seconds", "queue_messages", "queue_bytes")
	writer.Kill()
	bucket.StandIn.Heal()
	writer.Start()
	watch.await("redeliveries_total", "rechecks_total")
	source.Exec("DELETE FROM NOTES WHERE ID = 3")
	p.Converge()
	rig.Until(t, "the gauges are back at 0", func() bool {
		queued := control.Metric("rootstream_queue_messages", `stage="docs"`)
		return control.Metric("rootstream_lag_seconds")+control.Metric("rootstream_skipped_roots")+queued == 0
	})

	js := d.JetStream()
	defer js.Conn().Close()
	rig.Must(t, js.DeleteStream(t.Context(), "RS_"+p.Status(orders).EntityID+"_WINDOWS"))
	watch.await("datamodel_escalations_total")
	p.Run("stop", "shop")
	inState("STOPPED")
	source.Exec("UPDATE ORDERS SET ORDER_NO = 'while stopped'")
	watch.await("backlog_bytes")

	page, err := os.ReadFile("../../docs/monitoring.md")
	rig.Must(t, err)
	for name := range watch.known {
		// Only PostgreSQL retains a log for an entity, and the next test has that. Those in integration/refresh and integration/fanout
		// count refreshes and passes.
		if !watch.moved[name] && !slices.Contains([]string{"source_retained_bytes", "refreshes_total", "fanout_passes_total"}, name) {
			t.Errorf("%s never moved", name)
		}
		if !strings.Contains(string(page), "| `"+name+"` |") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
	}
	for _, name := range []string{"../../deploy/prometheus/alerts.yml", "../../deploy/grafana/dashboards/rootstream.json"} {
		text, err := os.ReadFile(name)
		rig.Must(t, err)
		for _, match := range regexp.MustCompile(`rootstream_(\w+?)(?:_bucket|_count|_sum)?\b`).FindAllStringSubmatch(string(text), -1) {
			if !watch.known[match[1]] {
				t.Errorf("%s uses %s, which no process serves", name, match[0])
			}
		}
	}
	p.Run("delete", "shop", "--yes")
	rig.Until(t, "the deleted entity has no metrics", func() bool {
		return !strings.Contains(scrape(t, control)+scrape(t, writer), `entity="orders"`)
	})
}

func TestAnEntityShowsTheWALThatItsSlotRetains(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t).LoadShop(10)
	p := rig.Deploy(t, rig.Options{AckWait: 2 * time.Second}).Pipeline(source, rig.KV(t), rig.Orders())
	p.Apply()
	p.Converge()
	// A slot keeps the WAL of a transaction until that has ended.
	open, err := source.DB.BeginTx(t.Context(), nil)
	rig.Must(t, err)
	defer func() { rig.Must(t, open.Rollback()) }()
	_, err = open.Exec("CREATE TABLE filler AS SELECT n, md5(n::text) FROM generate_series(1, 40000) n")
	rig.Must(t, err)
	rig.Until(t, "the gauge has the megabyte", func() bool { return p.Processes[0].Metric("rootstream_source_retained_bytes") > 1<<20 })
}

func TestTheSupportBundleDescribesEachEntity(t *testing.T) {
	t.Parallel()
	p := smallShop(t, rig.Options{Processes: []string{"control", "capture,deriver,assembler,writer"}})
	orders := p.Entities[0]
	orders.Root.Query += " WHERE o.ORDER_NO <> 'void' AND o.ORDER_ID < 1000 -- a remark"
	orders.Settings = rig.Settings{"untrackedTables": []string{"CUSTOMERS"}}
	orders.Options["maxItemsPerLevel"] = 2
	p.Source.Exec(
		"INSERT INTO ORDERS SELECT ORDER_ID + 20, ORDER_NO, CUSTOMER_ID FROM ORDERS",
		"INSERT INTO ORDER_LINES SELECT ORDER_ID + 20, LINE_NO, SKU, QTY, UNIT_PRICE FROM ORDER_LINES",
	)
	p.Apply()
	p.Converge()
	for range 11 {
		p.Source.Exec("UPDATE ORDER_LINES SET QTY = QTY + 1 WHERE ORDER_ID = 1")
		p.Wait()
	}
	p.Source.Exec("INSERT INTO ORDER_LINES SELECT ORDER_ID, 3, 'third', 1, 1 FROM ORDERS WHERE ORDER_ID < 40")
	p.Wait()
	p.Source.Exec("INSERT INTO ORDER_LINES VALUES (40, 3, 'third', 1, 1), (40, 4, 'fourth', 1, 1)")
	p.Wait()

	type table struct {
		Name    string
		Tracked bool
	}
	files := supportBundle(t, p.Deployment)
	entity := rig.Decode[[]struct {
		Entities []struct {
			Verdict string
			Tables  []table
			Root    struct {
				Query    string
				Children []struct{ Name string }
			}
			LastSkippedRoots []struct{ KeyHash, Code string }
			LastWindows      []struct{ Changes, Links int }
		}
	}](t, files["pipelines.json"])[0].Entities[0]
	_, filter, _ := strings.Cut(entity.Root.Query, "WHERE ")
	want(t, "the root's filter", filter, "o.ORDER_NO <> ? AND o.ORDER_ID < ?")
	want(t, "child levels", len(entity.Root.Children), 2)
	want(t, "the verdict", entity.Verdict, "CDC")
	slices.SortFunc(entity.Tables, func(a, b table) int { return strings.Compare(a.Name, b.Name) })
	want(t, "tables", entity.Tables, []table{{"CUSTOMERS", false}, {"ORDERS", true}, {"ORDER_LINES", true}, {"SHIPMENTS", true}})
	want(t, "windows", len(entity.LastWindows), 10)
	want(t, "the last windows", entity.LastWindows[7:], []struct{ Changes, Links int }{{2, 1}, {39, 39}, {2, 1}})
	want(t, "skipped roots", len(entity.LastSkippedRoots), 20)
	last := entity.LastSkippedRoots[19]
	notice := p.Notified("DATA_MODEL_ROOTS_SKIPPED")[0]
	if last.Code != "AGGREGATE_TOO_LARGE" || !strings.Contains(notice.Message, last.KeyHash) {
		t.Errorf("the last skipped root is %+v, and the last notification %+v", last, notice)
	}
	logs := files["logs/process-1.jsonl"] + files["logs/process-2.jsonl"]
	if !strings.Contains(logs, "snapshot finished") || !strings.Contains(logs, `["control"]`) {
		t.Errorf("the logs are not those of both processes:\n%s", logs)
	}
}
