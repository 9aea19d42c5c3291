package randomtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
)

var databases = flag.Uint64("databases", 1, "how many PostgreSQL databases to run the binary on, from -seed on")

// A deployed model runs on the built binary, on tables of its own.
type deployed struct {
	*testbed
	root model.Level
}

// TestGeneratedModelsConvergeOnPostgres runs the generator's models from the log to the target.
func TestGeneratedModelsConvergeOnPostgres(t *testing.T) {
	first := rig.Seed(t)
	for seed := first; seed < first+*databases; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			server := rig.Postgres(t)
			db := openPostgres(t, server.URL)
			p := rig.Deploy(t, rig.Options{AckWait: rig.Calm}).Pipeline(server, rig.KV(t))
			var models []*deployed
			for i, palette := range postgresPalettes() {
				r := &deployed{testbed: newTestbed(t, db, palette, rand.New(rand.NewPCG(seed, uint64(i))))}
				name := fmt.Sprint("e", i)
				r.furnish(name)
				g := r.generator(r.random)
				g.timeless = true
				r.root = g.model(r.accepts).definition()
				p.Entities = append(p.Entities, &rig.Entity{Name: name, Root: rigLevel(r.root), Options: rig.Settings{"lanes": 1}})
				models = append(models, r)
			}
			p.Apply()
			compared := 0
			for range 8 {
				p.Wait()
				for i, r := range models {
					compared += r.compare(p.Read(p.Entities[i]))
				}
				for _, r := range models {
					r.transaction()
				}
			}
			t.Logf("%d documents compared", compared)
			if compared == 0 {
				t.Error("the models prove nothing")
			}
		})
	}
}

// accepts takes the models that are followed, and whose documents the oracle can spell.
func (r *deployed) accepts(root, drawn *level) bool {
	if drawn.hasAnyCase() || drawn.ordered || root.key == nil {
		return false
	}
	e := &model.Entity{Model: model.Model{Root: root.definition()}}
	if _, err := r.Exec(pathsStatement(&e.Model.Root)); err != nil {
		return false
	}
	outline, err := r.outline(e)
	rig.Must(r.t, err)
	return outline.Verdict.Mode == model.ModeCDC
}

func rigLevel(l model.Level) rig.Level {
	level := rig.Level{Query: l.Query, Key: l.Key}
	for _, link := range l.ParentLink {
		level.Name = l.Name
		level.Link = append(level.Link, link.ChildColumn+"="+link.ParentColumn)
	}
	for _, child := range l.Children {
		level.Children = append(level.Children, rigLevel(child))
	}
	return level
}
