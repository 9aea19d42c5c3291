package randomtest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

var (
	sqliteModels   = flag.Uint64("models", 300, "how many models to generate on SQLite, from -seed on")
	postgresModels = flag.Uint64("postgres-models", 80, "how many models to generate on PostgreSQL, from -seed on")
	showRefused    = flag.Bool("refused", false, "log each generated level whose verdict is not CDC")
)

const (
	modelsPerTestbed = 10
	transactions     = 8
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestGeneratedModelsOnSQLite(t *testing.T) {
	runSeeds(t, *sqliteModels, sqlitePalettes(), openSQLite)
}

func TestGeneratedModelsOnPostgres(t *testing.T) {
	db := openPostgres(t, postgrestest.Database(t))
	runSeeds(t, *postgresModels, postgresPalettes(), func(*testing.T) database { return db })
}

func runSeeds(t *testing.T, models uint64, palettes []palette, open func(*testing.T) database) {
	first, counts := rig.Seed(t), newTally()
	for seed := first; seed < first+models; {
		number := seed / modelsPerTestbed
		from, to := seed, min((number+1)*modelsPerTestbed, first+models)
		t.Run(fmt.Sprint("testbed=", number), func(t *testing.T) {
			b := newTestbed(t, open(t), palettes[number%uint64(len(palettes))], rand.New(rand.NewPCG(number, 0)))
			b.furnish(fmt.Sprint("b", number))
			var trials []*trial
			for seed := from; seed < to; seed++ {
				trials = append(trials, drawTrial(b, seed, counts))
			}
			b.run(trials, transactions)
		})
		seed = to
	}
	counts.judge(t)
}

// A trial is a model that runs on a testbed.
type trial struct {
	oracle
	name   string
	entity *model.Entity
	plan   *query.Plan
	tally  *tally
	// choices picks the keys that are read.
	choices *rand.Rand
	// last holds the documents that the oracle gave last. followed is set once a transaction has taken all its routes.
	last     map[string]string
	followed bool
}

func drawTrial(b *testbed, seed uint64, counts *tally) *trial {
	g := b.generator(rand.New(rand.NewPCG(seed, 1)))
	g.simple = g.chance(12)
	e := &model.Entity{Name: "e"}
	refreshesAll := g.chance(2)
	root := g.model(func(root, drawn *level) bool {
		if _, err := b.Exec(b.stopClock(revealed.Replace(drawn.sql))); err != nil {
			if *showRefused {
				b.t.Logf("invalid: %v: %s", err, drawn.sql)
			}
			return false
		}
		e.Model.Root = root.definition()
		if drawn == root {
			e.RefreshAllOn = nil
			tables, _ := analyze.Names(b.dialect, root.sql)
			if refreshesAll && slices.Contains(tables, query.Name{Name: b.tables[0].name}) {
				e.RefreshAllOn = []string{b.tables[0].name}
			}
		}
		outline, err := b.outline(e)
		rig.Must(b.t, err)
		followed := outline.Verdict.Mode == model.ModeCDC
		counts.noteVerdict(g.features, followed)
		if outline.Verdict.Mode == model.ModeNotAssessed {
			b.t.Errorf("seed %d: a valid statement is refused: %v\n%s", seed, outline.Issues, drawn.sql)
		} else if !followed && *showRefused {
			b.t.Logf("refused on %s: %s\n%s", b.name, outline.Issues[0].Message, root.describe())
		}
		return followed
	})
	e.Model.Root = root.definition()
	o := oracle{testbed: b, levels: root.all()}
	return &trial{oracle: o, name: fmt.Sprint("seed ", seed), entity: e, tally: counts, choices: g.Rand}
}

// run plans the models, and checks them after each transaction. A model drops out at its first failure.
func (b *testbed) run(trials []*trial, transactions int) {
	each := func(check func(*trial) error) {
		var passed []*trial
		for _, r := range trials {
			switch err := check(r); {
			case err == nil:
				passed = append(passed, r)
			case errors.Is(err, errAbandoned):
				r.tally.abandoned++
			default:
				b.t.Errorf("%s, on %s: %v\n%s\n%s", r.name, b.name, err, r.levels[0].describe(), b)
			}
		}
		trials = passed
	}
	each((*trial).start)
	for round := range transactions {
		since := b.day
		var changes []change
		if b.chance(25) {
			b.day = 1 + b.random.IntN(4)
		}
		if b.day == since || b.chance(50) {
			changes = b.transaction()
		}
		each(func(r *trial) error { return r.check(changes, since, round%4 == 3) })
	}
	for _, r := range trials {
		r.tally.models++
	}
}

func (l *level) describe() string {
	var lines []string
	for _, l := range l.all() {
		lines = append(lines, fmt.Sprintf("%s key %v link %v = %v: %s", l.name, l.key, l.own, l.given, l.sql))
	}
	return strings.Join(lines, "\n")
}

// errAbandoned ends a model whose plain statements fail. Two collations conflict only once a row is compared.
var errAbandoned = errors.New("the database cannot run the model")

// These are PostgreSQL's codes for errors that depend on the rows.
const (
	indeterminateCollation = "42P22"
	numberOutOfRange       = "22003"
)

func (r *trial) readState() (state, error) {
	s, err := r.read()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == indeterminateCollation {
		return nil, errAbandoned
	}
	return s, err
}

func (r *trial) start() error {
	analysis, err := r.analyze(r.entity)
	if err != nil {
		return fmt.Errorf("the database refuses the planned statement: %w", err)
	}
	if analysis.Verdict.Mode != model.ModeCDC {
		return fmt.Errorf("the verdict is %s: %v", analysis.Verdict.Mode, analysis.Issues)
	}
	r.plan, r.key = analysis.Plan, analysis.Plan.Root.Key
	if err := r.compareWithStrict(); err != nil {
		return err
	}
	s, err := r.readState()
	if err != nil {
		return err
	}
	r.last = r.documents(s)
	return r.checkRows(s)
}

// compareWithStrict demands that a model which the strict rules follow has the same routes without them.
func (r *trial) compareWithStrict() error {
	strict := *r.entity
	strict.Model.Options = model.Options{StrictRules: true, MaxDepth: 4, LookupLinks: true}
	if outline, err := r.outline(&strict); err != nil || outline.Verdict.Mode != model.ModeCDC {
		return err
	}
	analysis, err := r.analyze(&strict)
	if err != nil {
		return err
	}
	r.tally.strict++
	if difference := cmp.Diff(routesOf(analysis.Plan), routesOf(r.plan)); difference != "" {
		return fmt.Errorf("the routes differ (-strict +default):\n%s", difference)
	}
	return nil
}

func routesOf(plan *query.Plan) (routes []query.Route) {
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			routes = append(routes, node.Route)
		}
	}
	return routes
}

func (r *trial) check(changes []change, since int, withRows bool) error {
	s, err := r.readState()
	if err != nil {
		return err
	}
	before := r.last
	r.last = r.documents(s)
	if err := r.checkReach(before, r.last, changes, since); err != nil || !withRows {
		return err
	}
	return r.checkRows(s)
}
