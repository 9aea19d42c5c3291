// Loadtest measures the built binary, with its default and durable settings,
// beside what a user would otherwise do. It checks the whole target before it
// reports a figure. Run it from the repository: go run ./loadtest
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rootstream/rootstream/integration/rig"
)

type options struct {
	Scale  float64       `default:"1" help:"Multiplies the 200,000 orders, the backlogs, the 1,000 tables and the 2 GB of WAL."`
	Only   []string      `placeholder:"NAME" help:"Run only these: ${scenarios}. The last runs only when it is named."`
	Watch  time.Duration `default:"20s" help:"For how long latency and idle cost are watched."`
	Settle time.Duration `default:"90s" help:"For how long entities are left alone before their idle cost is watched."`
	JSON   bool          `name:"json" help:"Print JSON."`
}

// A figure is one line of the report.
type figure struct {
	Scenario string  `json:"scenario"`
	Value    float64 `json:"value"`
	Unit     string  `json:"unit"`
	// Detail has the measurements that a ratio was made from.
	Detail string `json:"detail,omitempty"`
	// AtLeast or AtMost is the goal, where there is one.
	AtLeast float64 `json:"atLeast,omitempty"`
	AtMost  float64 `json:"atMost,omitempty"`
	// Stolen is the percentage of the processors' time that a virtual machine's host took during the scenario.
	Stolen float64 `json:"stolen"`
	// StandIn is set when a server was not the real thing.
	StandIn bool `json:"standIn,omitempty"`
}

type scenario struct {
	name string
	run  func(*bench) []figure
}

var scenarios = []scenario{
	{"snapshot", snapshot}, {"fanout", fanOut}, {"backlog", backlog}, {"latency", latency}, {"hotrow", hotRow},
	{"replicas", replicas}, {"tenfold", tenfold}, {"wide", wideBacklog}, {"stopped", stoppedEntity},
	{"mongodb-snapshot", inMongoDB(storeSnapshot)}, {"mongodb-backlog", inMongoDB(storeBacklog)},
	{"mongodb-latency", inMongoDB(storeLatency)},
	{"opensearch-snapshot", inOpenSearch(storeSnapshot)}, {"opensearch-backlog", inOpenSearch(storeBacklog)},
	{"opensearch-latency", inOpenSearch(storeLatency)},
	{"tables", manyTables}, {"idle", idle}, {"sqlserver", sqlServer},
}

func main() {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var o options
	cli := kong.Parse(&o, kong.Vars{"scenarios": strings.Join(names, ", ")}, kong.Description(
		"Measures Rootstream on private PostgreSQL clusters. The scenario sqlserver uses the servers that "+
			"ROOTSTREAM_TEST_SQLSERVER and ROOTSTREAM_TEST_COUCHBASE name, or else stand-ins."))
	for _, name := range o.Only {
		if !slices.Contains(names, name) {
			cli.Fatalf("--only: %q is none of %s", name, strings.Join(names, ", "))
		}
	}
	if o.Scale < 0.001 || o.Scale > 100 || o.Watch < time.Second {
		cli.Fatalf("--scale must be from 0.001 to 100, and --watch at least 1s")
	}
	if len(o.Only) == 0 {
		o.Only = names[:len(names)-1]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	figures, ok := measure(ctx, o)
	if !ok {
		cli.Fatalf("a scenario failed, so nothing is reported")
	}
	cli.FatalIfErrorf(report(os.Stdout, o, figures))
}

func measure(ctx context.Context, o options) (figures []figure, ok bool) {
	rig.Patience = 2 * time.Hour
	ok = within(ctx, func(s *session) {
		if os.Getenv("ROOTSTREAM_TEST_BINARY") == "" {
			binary := filepath.Join(s.TempDir(), "rootstream")
			build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/rootstream/rootstream/services/rootstream")
			if out, err := build.CombinedOutput(); err != nil {
				s.Fatalf("build the binary: %v\n%s", err, out)
			}
			rig.Must(s, os.Setenv("ROOTSTREAM_TEST_BINARY", binary))
		}
		b := &bench{session: s, orders: int(200_000 * o.Scale), watch: o.Watch, settle: o.Settle}
		for _, scenario := range scenarios {
			if slices.Contains(o.Only, scenario.name) {
				s.Logf("%s", scenario.name)
				before := readTicks(s)
				for _, f := range scenario.run(b) {
					f.Stolen = readTicks(s).stolenSince(before)
					figures = append(figures, f)
				}
			}
		}
	})
	return figures, ok
}

func report(w io.Writer, o options, figures []figure) error {
	machine := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if o.JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(struct {
			Machine string   `json:"machine"`
			Scale   float64  `json:"scale"`
			Figures []figure `json:"figures"`
		}{machine, o.Scale, figures})
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s, scale %g\n\nSCENARIO\tFIGURE\tGOAL\t\tSTOLEN\tFROM\n", machine, o.Scale)
	for _, f := range figures {
		var goal, verdict string
		switch {
		case f.StandIn:
			verdict = "stand-in"
		case f.AtLeast > 0:
			goal, verdict = fmt.Sprintf("at least %g%s", f.AtLeast, f.Unit), met(f.Value >= f.AtLeast)
		case f.AtMost > 0:
			goal, verdict = fmt.Sprintf("at most %g%s", f.AtMost, f.Unit), met(f.Value <= f.AtMost)
		}
		digits := 2
		if f.Value >= 20 {
			digits = 0
		}
		fmt.Fprintf(table, "%s\t%.*f%s\t%s\t%s\t%.1f%%\t%s\n", f.Scenario, digits, f.Value, f.Unit, goal, verdict, f.Stolen, f.Detail)
	}
	return table.Flush()
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}
