package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/control/console"
	"github.com/rootstream/rootstream/services/rootstream/datadir"
	"github.com/rootstream/rootstream/services/rootstream/term"
	"github.com/rootstream/rootstream/streams/timing"
)

func (d *demo) copyShop(ctx context.Context, js jetstream.JetStream) (err error) {
	d.Out.Line("%s", term.Bold("1. A shop in SQLite has five tables: customers, products, orders, order_lines and shipments."))
	d.Out.Line("   Three SELECTs describe an order. Rootstream builds a document of each, in NATS KV.")
	began := time.Now()
	if err := d.apply(ctx); err != nil {
		return err
	}
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	d.bucket, err = js.KeyValue(ctx, "orders")
	if err != nil {
		return err
	}
	held, err := readBucket(ctx, d.bucket)
	if err != nil {
		return err
	}
	d.Out.Line("   It wrote %s in %s. This is %s:\n", term.Count(len(held), "document"), term.Duration(took), term.Bold(keyOf(shownOrder)))
	for _, line := range layOut(held[keyOf(shownOrder)]) {
		d.Out.Line("   %s", line)
	}
	return nil
}

// layOut splits an order's JSON into lines: one for the order's own fields, and one for each nested item.
func layOut(body []byte) []string {
	return strings.Split(strings.NewReplacer(
		`{"id":`, "{\n  \"id\": ",
		`,"lines":[`, ",\n  \"lines\": [\n    ",
		`},{`, "},\n    {",
		`],"shipment":`, "\n  ],\n  \"shipment\": ",
		`}}`, "}\n}",
		`":`, `": `,
		`,"`, `, "`,
	).Replace(string(body)), "\n")
}

func (d *demo) renameCustomer(ctx context.Context) error {
	before, err := readBucket(ctx, d.bucket)
	if err != nil {
		return err
	}
	statement := fmt.Sprintf("UPDATE customers SET name = 'Anna Bianchi' WHERE id = %d", shownCustomer)
	d.Out.Line("\n%s", term.Bold("2. The shop changes one row."))
	d.Out.Line("   %s", term.Cyan(statement))
	if _, err := d.shop.db.ExecContext(ctx, statement); err != nil {
		return err
	}
	began := time.Now()
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	after, err := readBucket(ctx, d.bucket)
	if err != nil {
		return err
	}
	changed := compare(before, after).Stale
	if len(changed) == 0 {
		return errors.New("no document followed the change")
	}
	d.Out.Line("   Within %s, the %s with that name had followed:\n", term.Duration(took), term.Count(len(changed), "document"))
	const shown = 3
	for _, key := range changed[:min(shown, len(changed))] {
		d.Out.Line("   %s  \"customer\": \"%s\" → \"%s\"", term.Bold(key), term.Dim(customerOf(before[key])), term.Green(customerOf(after[key])))
	}
	if len(changed) > shown {
		d.Out.Line("   and %d more", len(changed)-shown)
	}
	return nil
}

func customerOf(body []byte) string {
	var o order
	if err := json.Unmarshal(body, &o); err != nil {
		return err.Error()
	}
	return o.Customer
}

func (d *demo) burst(ctx context.Context) (Comparison, error) {
	const count = 200
	d.Out.Line("\n%s", term.Bold(fmt.Sprintf("3. The shop makes %d random changes to all five tables.", count)))
	for range count {
		if _, err := d.shop.change(ctx); err != nil {
			return Comparison{}, err
		}
	}
	if err := d.catchUp(ctx); err != nil {
		return Comparison{}, err
	}
	want, err := d.shop.documents(ctx)
	if err != nil {
		return Comparison{}, err
	}
	held, err := readBucket(ctx, d.bucket)
	if err != nil {
		return Comparison{}, err
	}
	c := compare(want, held)
	if c.Equal() {
		d.Out.Line("   %s %s, byte for byte, and nothing else.", term.Green("The target equals the source:"), term.Count(c.Checked, "document"))
	} else {
		d.Out.Line("   %s missing %v, stale %v, orphaned %v (seed %d).",
			term.Red("The target differs from the source:"), c.Missing, c.Stale, c.Orphaned, d.seed)
	}
	return c, nil
}

// invite prints commands for the user to try, in a form that works when pasted.
func (d *demo) invite(clients datadir.Dir) {
	d.Out.Line("\n%s\n", term.Bold("3. The shop now changes something every second. In another terminal, try:"))
	var rows [][]term.Span
	try := func(why, format string, args ...any) {
		rows = append(rows, []term.Span{term.Cyan(fmt.Sprintf(format, args...)), term.Dim(why)})
	}
	if program, err := os.Executable(); err == nil && !onPath(program) {
		d.Out.Line("   %s", term.Cyan("alias rootstream="+term.ShellWord(term.ShellWord(program))))
	}
	if os.Getenv("ROOTSTREAM_URL")+os.Getenv("ROOTSTREAM_TOKEN") != "" {
		d.Out.Line("   %s", term.Cyan("unset ROOTSTREAM_URL ROOTSTREAM_TOKEN"))
	}
	if clients != "" || clients.Serving() != datadir.Dir(d.dir) {
		d.Out.Line("   %s", term.Cyan("export ROOTSTREAM_DATA_DIR="+term.ShellWord(d.dir)))
	}
	try("# state, lag and counters", "rootstream status")
	try("# a document, as the target holds it", "rootstream get %s %d", orders, shownOrder)
	try("# compare every document with the source", "rootstream verify shop")
	try("# changes pile up in the source,", "rootstream stop shop")
	try("# and none is lost", "rootstream start shop")
	d.Out.Table("   ", make([]term.Column, 2), rows)
	d.Out.Line("\n   Change a row yourself, or edit the model and apply it:\n")
	d.Out.Line("   %s", term.Cyan("sqlite3 "+term.ShellWord(d.path("shop.db"))+` "UPDATE products SET name = 'Teapot' WHERE id = 1"`))
	d.Out.Line("   %s", term.Cyan("rootstream apply --resync -f "+term.ShellWord(d.path("shop.yaml"))))
	d.Out.Line("\n   Or watch it in the console. This link opens it signed in:\n")
	d.Out.Line("   %s", term.Cyan(console.Link(d.running.URL, d.running.Token)))
	d.Out.Line("\n   The server is at %s. Ctrl-C ends the demo and removes its files.\n", d.running.URL)
}

// onPath reports whether typing rootstream runs this very program.
func onPath(program string) bool {
	found, err := exec.LookPath("rootstream")
	if err != nil {
		return false
	}
	a, _ := os.Stat(found)
	b, _ := os.Stat(program)
	return os.SameFile(a, b)
}

func (d *demo) trickle(ctx context.Context) error {
	progress := d.Out.Progress()
	defer progress.Clear()
	for count := 1; timing.Sleep(ctx, time.Second) == nil; count++ {
		what, err := d.shop.change(ctx)
		if err != nil { // the user may have locked or altered the database
			what = "the last one failed: " + err.Error()
		}
		progress.Show(term.Count(count, "change")+"; "+what, 0, 0)
	}
	return ctx.Err()
}
