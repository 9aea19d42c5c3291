package identity_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// restoredElsewhere gives a pipeline as a new deployment has it from a backup.
func restoredElsewhere(t *testing.T, p *rig.Pipeline) *rig.Pipeline {
	t.Helper()
	file := filepath.Join(t.TempDir(), "backup.json")
	p.Run("backup", file)
	restored := *p
	restored.Deployment = rig.Deploy(t, rig.Options{})
	restored.Run("restore", file)
	return &restored
}

func TestARestoredEntityKnowsItsSource(t *testing.T) {
	t.Parallel()
	production, staging, server := filled(rig.SQLite(t), "production"), filled(rig.SQLite(t), "staging"), rig.StartNATS(t)
	link := filepath.Join(t.TempDir(), "current.db")
	rig.Must(t, os.Symlink(production.URL, link))
	production.URL = link
	lost := rig.Deploy(t, rig.Options{}).Pipeline(production, rig.KVOn(t, server, server.URL()), items())
	lost.Apply()
	lost.Converge()
	p := restoredElsewhere(t, lost)
	lost.Processes[0].Kill()
	rig.Must(t, os.Remove(link))
	rig.Must(t, os.Symlink(staging.URL, link))

	p.Run("start", "shop")
	failsAndWritesNothing(t, p)
	p.Run("start", "shop", "--snapshot", "--yes")
	p.Source = staging
	p.Converge()
}

// subscribers counts the readers that a SQLite file has rows for. Their keys begin with the reader's id and a slash.
const subscribers = "SELECT count(DISTINCT substr(entity, 1, instr(entity, '/'))) FROM rootstream_subscribers"

var subscribing = map[string]struct {
	open  func(testing.TB) *rig.Source
	count string
}{"postgres": {rig.Postgres, slots}, "sqlite": {rig.SQLite, subscribers}}

func TestARestoredDeploymentRunsBesideItsOriginal(t *testing.T) {
	t.Parallel()
	for name, kind := range subscribing {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := filled(kind.open(t), "production")
			original := running(t, source)
			restored := restoredElsewhere(t, original)
			restored.Run("start", "shop")
			restored.Converge()
			source.Exec("UPDATE items SET label = 'both'")
			restored.Converge()
			original.Converge()
			equal(t, "subscriptions", source.Count(kind.count), 2)

			rebuilds := len(original.Notified("REBUILD_REQUIRED"))
			if name == "postgres" {
				equal(t, "rebuilds of an original whose slot was in use", rebuilds, 0)
			}
			deleted(t, restored)
			equal(t, "subscriptions after a delete", source.Count(kind.count), 1)
			source.Exec("UPDATE items SET label = 'one'")
			original.Converge()
			equal(t, "rebuilds after a delete", len(original.Notified("REBUILD_REQUIRED")), rebuilds)
		})
	}
}

func TestARestoreLeavesNothingOfALostDeploymentInTheSource(t *testing.T) {
	t.Parallel()
	for name, kind := range subscribing {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := filled(kind.open(t), "production")
			first := running(t, source)
			second := restoredElsewhere(t, first)
			first.Processes[0].Stop()
			second.Run("start", "shop")
			second.Converge()
			equal(t, "subscriptions", source.Count(kind.count), 1)

			third := restoredElsewhere(t, second)
			second.Processes[0].Stop()
			deleted(t, third)
			equal(t, "subscriptions after a delete with no start", source.Count(kind.count), 0)
		})
	}
}

func TestARestoredEntityThatIsStoppedLetsTheApplicationWrite(t *testing.T) {
	t.Parallel()
	source := filled(rig.Postgres(t), "production")
	lost := running(t, source)
	restored := restoredElsewhere(t, lost)
	lost.Processes[0].Stop()
	restored.Run("start", "shop")
	restored.Converge()
	restored.Run("stop", "shop")

	source.Exec("ALTER EVENT TRIGGER rootstream_guard DISABLE", "ALTER TABLE items DROP CONSTRAINT items_pkey")
	rig.Until(t, "the application can update", func() bool {
		_, err := source.DB.Exec("UPDATE items SET label = 'unpublished'")
		return err == nil
	})
}
