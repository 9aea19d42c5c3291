package assemble_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

var (
	fewRows   = flag.Int("few", 2_000, "the rows in each table of the smaller database, when work is counted")
	manyRows  = flag.Int("many", 16_000, "the rows in each table of the larger database, when work is counted")
	batchRows = flag.Int("batch", 20, "how many rows change in a batch, when work is counted")
	timedRows = flag.Int("timed", 1, "how many rows change at once, in the benchmark")
)

// maxGrowth is how many times longer a change may take among a million rows than among ten thousand.
const maxGrowth = 3

// A following is a construct's model on one shop.
type following struct {
	*assemble.Assembler
	shop *shop
	plan *query.Plan
}

// advice is what the warnings about indexes say of a model.
type advice struct {
	statements []string
	// warnsOfScan is set if a hint says that no index can keep the cost from growing.
	warnsOfScan bool
}

func (s *shop) describe(tb testing.TB, c construct) (*query.Plan, advice) {
	tb.Helper()
	analysis, err := source.Describe(tb.Context(), s.source, c.entity(s.source.Dialect()), source.DescribeOptions{EnableCapture: true})
	must(tb, err)
	if model.HasErrors(analysis.Issues) {
		tb.Fatalf("%s is refused: %v", c.name, analysis.Issues)
	}
	var told advice
	for _, issue := range analysis.Issues {
		if issue.Code != model.LineageColumnNotIndexed {
			continue
		}
		if at := strings.Index(issue.Hint, "CREATE "); at >= 0 {
			told.statements = append(told.statements, issue.Hint[at:])
		}
		told.warnsOfScan = told.warnsOfScan || strings.Contains(issue.Hint, "If the table is large")
	}
	return analysis.Plan, told
}

// adviceFor asks which indexes each construct needs. The shop must have none yet.
func (s *shop) adviceFor(tb testing.TB) map[string]advice {
	all := map[string]advice{}
	for _, c := range constructsOf(s.source.Dialect()) {
		_, all[c.name] = s.describe(tb, c)
	}
	return all
}

// follow gives the shop exactly the indexes that were advised, and checks that no other is asked for then.
func (s *shop) follow(tb testing.TB, c construct, told advice) following {
	s.keepIndexes(tb, told.statements)
	plan, left := s.describe(tb, c)
	if left.statements != nil {
		tb.Errorf("after %q, the hints ask for %q", told.statements, left.statements)
	}
	layout := document.NewLayout(c.entity(s.source.Dialect()), plan, &model.TargetKind{Holds: model.Documents})
	return following{Assembler: &assemble.Assembler{Source: s.source, Layout: layout}, shop: s, plan: plan}
}

// A change is what the log would give for some rows of one table, or the clock for some ticks: the links of each route.
type change struct {
	of     string
	routes []query.Route
	links  [][]model.Key
}

// changes gives, for each table and for the clock, a change of so many rows. They lie in the first quarter of the table, where
// every row has related rows in all the others. The first has the same place among its relatives at any size, and in any round.
func (f following) changes(tb testing.TB, rows, round int) (changes []change) {
	const period = 60
	periods := f.shop.rows / 8 / period
	var ids []model.Key
	for i := range rows {
		ids = append(ids, model.Key(fmt.Sprintf("[%d]", (periods-round%periods)*period+i)))
	}
	for _, table := range f.plan.Tables {
		c := change{of: table.Name.Name}
		for _, node := range table.Nodes {
			if !node.Route.Exists() {
				continue
			}
			search := query.Search{Joins: "JOIN " + c.of + " AS t ON t.id = k.k0", Columns: node.Route.Link}
			for _, column := range node.Route.Link {
				search.Out = append(search.Out, "t."+column.Name)
			}
			c.routes, c.links = append(c.routes, node.Route), append(c.links, f.links(tb, search, ids))
		}
		changes = append(changes, c)
	}
	if clock := f.plan.Clock; clock != nil {
		ticks := f.links(tb, query.Search{
			Joins: "JOIN orders AS a ON a.id = k.k0 JOIN orders AS b ON b.id = k.k0 + 1",
			Out:   []string{"a.expires", "b.expires"}, Columns: []model.Column{clock.Column, clock.Column},
		}, ids[:1])
		changes = append(changes, change{"the clock", clock.Routes, slices.Repeat([][]model.Key{ticks}, len(clock.Routes))})
	}
	return changes
}

func (f following) links(tb testing.TB, search query.Search, ids []model.Key) (links []model.Key) {
	search.Link = []model.Column{{Name: "id", Type: model.Type{Name: "integer", Family: model.Integer, Precision: 10}}}
	must(tb, f.Source.SearchStage(tb.Context(), source.OptionsOf(f.Options), &search, ids, func(link model.Key) error {
		links = append(links, link)
		return nil
	}))
	return links
}

// apply finds the roots of a change and builds their documents, as the deriver and the assembler do.
func (f following) apply(tb testing.TB, c change) (documents int) {
	var roots []model.Key
	for i := range c.routes {
		must(tb, f.Roots(tb.Context(), &c.routes[i], c.links[i], func(page []model.Key) error {
			roots = append(roots, page...)
			return nil
		}))
	}
	slices.Sort(roots)
	must(tb, f.Build(tb.Context(), slices.Compact(roots), func(_ int, built document.Built) error {
		if built.Problem != nil {
			return built.Problem.AsError().Fatal()
		}
		if built.Body != nil {
			documents++
		}
		return nil
	}))
	if documents == 0 {
		tb.Fatalf("a change of %s reaches no document", c.of)
	}
	return documents
}

func (f following) workOf(tb testing.TB, do func()) int64 {
	before := f.shop.work(tb)
	do()
	return f.shop.work(tb) - before
}

func TestWorkDoesNotGrowWithTheTables(t *testing.T) {
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			newShop := server.start(t, true)
			smaller, larger := newShop(*fewRows), newShop(*manyRows)
			told := smaller.adviceFor(t)
			for _, c := range constructsOf(server.dialect) {
				t.Run(c.name, func(t *testing.T) {
					if c.scans(server.dialect) != told[c.name].warnsOfScan {
						t.Errorf("the warnings say that no index is enough: %t", told[c.name].warnsOfScan)
					}
					few := smaller.follow(t, c, told[c.name])
					checkPaging(t, few)
					if !c.scans(server.dialect) {
						compareChanges(t, few, larger.follow(t, c, told[c.name]))
					} else if len(told[c.name].statements) == 0 {
						checkOneScan(t, few)
					}
				})
			}
		})
	}
}

// compareChanges checks that a change, and a batch of changes, takes about the same work at both sizes.
func compareChanges(t *testing.T, few, many following) {
	for _, rows := range []int{1, *batchRows} {
		inFew, inMany := few.changes(t, rows, 0), many.changes(t, rows, 0)
		for i := range inFew {
			least := few.workOf(t, func() { few.apply(t, inFew[i]) })
			most := many.workOf(t, func() { many.apply(t, inMany[i]) })
			t.Logf("%d rows of %s: %d, then %d", rows, inFew[i].of, least, most)
			if least == 0 || most > 2*least {
				t.Errorf("a change of %d rows of %s takes %d in small tables, and %d in large ones", rows, inFew[i].of, least, most)
			}
		}
	}
}

// checkOneScan checks that a table which has to be scanned is scanned once for a batch, and not for each of its rows.
func checkOneScan(t *testing.T, f following) {
	total := func(rows int) (work int64) {
		for _, c := range f.changes(t, rows, 0) {
			work += f.workOf(t, func() { f.apply(t, c) })
		}
		return work
	}
	if one, batch := total(1), total(*batchRows); batch > 2*one {
		t.Errorf("a change of one row takes %d, and of %d rows %d", one, *batchRows, batch)
	}
}

// checkPaging checks that a pass in many small pages gives the same keys as one read, for a few times its work.
func checkPaging(t *testing.T, f following) {
	if !f.plan.Root.Grouped && f.plan.Root.Keyed == nil {
		return
	}
	var all, paged []model.Key
	once := f.workOf(t, func() {
		var err error
		all, err = f.Keys(t.Context(), "", 10*f.shop.rows)
		must(t, err)
	})
	size := len(all)/50 + 1
	inPages := f.workOf(t, func() {
		for cursor, full := f.KeysAfter(""), true; full; {
			page, err := cursor.Next(t.Context(), size)
			must(t, err)
			paged, full = append(paged, page...), len(page) == size
		}
	})
	t.Logf("keys: %d, then %d", once, inPages)
	if !slices.Equal(paged, all) || inPages > 10*once {
		t.Errorf("%d keys take %d in one read, and %d keys take %d in pages of %d", len(all), once, len(paged), inPages, size)
	}
}

// BenchmarkChange times one change in tables of ten thousand rows and of a million, in turn. For each construct it reports the
// medians of the table whose changes grow the most.
func BenchmarkChange(b *testing.B) {
	for _, server := range servers {
		b.Run(server.name, func(b *testing.B) {
			newShop := server.start(b, false)
			smaller, larger := newShop(10_000), newShop(1_000_000)
			told := smaller.adviceFor(b)
			for _, c := range constructsOf(server.dialect) {
				if c.scans(server.dialect) {
					continue
				}
				b.Run(c.name, func(b *testing.B) {
					few, many := smaller.follow(b, c, told[c.name]), larger.follow(b, c, told[c.name])
					inFew, inMany := map[string][]time.Duration{}, map[string][]time.Duration{}
					for round := 0; b.Loop(); round++ {
						few.time(b, round, inFew)
						many.time(b, round, inMany)
					}
					var worst, least, most float64
					for table := range inFew {
						if small, large := median(inFew[table]), median(inMany[table]); large/small > worst {
							worst, least, most = large/small, small, large
						}
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(least, "µs/10k")
					b.ReportMetric(most, "µs/1M")
					b.ReportMetric(worst, "growth")
					if worst > maxGrowth {
						b.Errorf("a change takes %.0f µs in small tables, and %.0f µs in large ones", least, most)
					}
				})
			}
		})
	}
}

// time notes how long a change takes, for each table.
func (f following) time(b *testing.B, round int, times map[string][]time.Duration) {
	for _, c := range f.changes(b, *timedRows, round) {
		began := time.Now()
		f.apply(b, c)
		times[c.of] = append(times[c.of], time.Since(began))
	}
}

// median is in microseconds.
func median(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2]) / float64(time.Microsecond)
}
