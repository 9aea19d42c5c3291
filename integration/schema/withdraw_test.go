package schema_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// disableGuard leaves a publication as it is for a login that may not install the guard.
const disableGuard = "ALTER EVENT TRIGGER rootstream_guard DISABLE"

// guardWhereRequired enables the guard again from PostgreSQL 18 on, where no entity is started without it. The guard is gone if the
// pipeline's last position has been given up, and the next start then installs it.
const guardWhereRequired = `DO $$ BEGIN
	IF current_setting('server_version_num')::int >= 180000 THEN ALTER EVENT TRIGGER rootstream_guard ENABLE ALWAYS; END IF;
EXCEPTION WHEN undefined_object THEN NULL;
END $$`

func TestAnEntityThatDoesNotRunLetsTheApplicationWrite(t *testing.T) {
	play(t,
		scenario{"stopped", loseIdentityWhileStopped, on(postgres)},
		scenario{"failed", loseIdentityWhileFailed, on(postgres)},
	)
}

func (l *live) writesWithoutAKey(table string) {
	l.t.Helper()
	l.Source.Exec("ALTER TABLE " + table + " DROP CONSTRAINT accounts_key")
	rig.Until(l.t, "the application can update", func() bool {
		_, err := l.Source.DB.Exec("UPDATE " + table + " SET name = 'unpublished' WHERE id = -1")
		return err == nil
	})
	l.Source.Exec("ALTER TABLE "+table+" ADD CONSTRAINT accounts_key PRIMARY KEY (id)", guardWhereRequired)
}

func loseIdentityWhileStopped(l *live) {
	l.copied()
	l.pause()
	l.Source.Exec(disableGuard)
	l.writesWithoutAKey("accounts")
	rig.Until(l.t, "that is notified", func() bool { return len(l.Notified("SOURCE_WITHOUT_BEFORE_IMAGES")) > 0 })
	l.says(l.Notified("SOURCE_WITHOUT_BEFORE_IMAGES")[0], "Add a primary key", "--snapshot")
	l.start("--snapshot")
	l.Wait()
	l.holds("name", "unpublished")
	l.Source.Exec("DELETE FROM accounts WHERE id = -2")
	l.Wait()
	l.same("accounts", columns)
}

// The table stays in the publication under its new name, until the entity's position is given up. A start with no flag must not
// pass over the gap.
func loseIdentityWhileFailed(l *live) {
	l.copied()
	l.Source.Exec(disableGuard, "ALTER TABLE accounts RENAME TO former")
	l.stops("SOURCE_TABLE_DROPPED")
	l.writesWithoutAKey("former")
	l.Source.Exec("ALTER TABLE former RENAME TO accounts")
	l.start()
	l.Wait()
	l.same("accounts", columns)
}
