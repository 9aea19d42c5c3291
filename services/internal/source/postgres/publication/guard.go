package publication

import (
	_ "embed"
	"strings"
)

// PostgreSQL fails the updates and deletes of a published table that has no usable replica identity, and Rootstream may be slow to
// notice, or down. So the DBA's script also installs a guard, and so does a superuser's login that makes a publication.
//
// The guard is a function with the DBA's rights, which gives such a table REPLICA IDENTITY FULL. Where that would not help, or would break
// another publication, it takes the table out of ours. An event trigger calls it within each DDL statement, so that no write fails.
// Only a superuser, or a managed service's administrator, may create that trigger. Without it, Rootstream calls the function.

// Guard names the guard's schema and its event trigger.
const Guard = "rootstream_guard"

// CallGuard runs the guard's function.
const CallGuard = "SELECT " + Guard + ".mend();"

// SQL conditions for the two parts of the guard. They need no privilege.
const (
	HasGuardTrigger  = "EXISTS (SELECT FROM pg_event_trigger WHERE evtname = '" + Guard + "' AND evtenabled IN ('O', 'A'))"
	HasGuardFunction = "EXISTS (SELECT FROM pg_proc f JOIN pg_namespace s ON s.oid = f.pronamespace " +
		"WHERE s.nspname = '" + Guard + "' AND f.proname = 'mend')"
)

// NeedsAutomaticGuard is an SQL condition for installing the guard along with an entity's own publication. A trigger that somebody has
// disabled stays so. A managed service's administrator is left to decide, since event triggers can stand in the way of its upgrades.
const NeedsAutomaticGuard = isSuperuser + " AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = '" + Guard + "')"

// HasAutomaticGuard is an SQL condition for a guard that Rootstream has installed, and so removes with the last publication.
const HasAutomaticGuard = "EXISTS (SELECT FROM pg_namespace WHERE nspname = '" + Guard + "' " +
	"AND obj_description(oid, 'pg_namespace') = '" + automaticComment + "')"

const (
	isSuperuser      = "current_setting('is_superuser')::bool"
	automaticComment = "Installed by Rootstream, which removes it with its last publication."
	hasPublication   = "EXISTS (SELECT FROM pg_publication WHERE starts_with(pubname, '" + Prefix + "'))"
)

// LockGuard orders the transactions that install and remove the guard, whichever deployment they are of. It must come first in a
// transaction. The number is "rootstre" in ASCII.
const LockGuard = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(8245931988682568293);"

// mendBody is the body of the function. Its own DDL fires the event trigger again, which the setting rootstream.mending cuts short.
// It ignores a table that it has just taken out for another partition, and one that the DBA does not own. It leaves REPLICA IDENTITY
// NOTHING alone under an entity's own publication, whose name has no second underscore, because that entity can publish the table again.
//
//go:embed guard_mend.sql
var mendBody string

// The event trigger goes with its function.
const dropGuard = "DROP FUNCTION IF EXISTS " + Guard + ".after_ddl, " + Guard + ".mend CASCADE; DROP SCHEMA IF EXISTS " + Guard + ";"

// installGuard drops what an earlier run has made, so that an event trigger never runs a function that a lesser role owns.
const installGuard = `DO $guard$ BEGIN
  IF NOT ` + HasGuardTrigger + ` THEN
    ` + dropGuard + `
    CREATE SCHEMA rootstream_guard;
    GRANT USAGE ON SCHEMA rootstream_guard TO PUBLIC;
    CREATE FUNCTION rootstream_guard.mend() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $mend$
      {body}
    $mend$;
    GRANT EXECUTE ON FUNCTION rootstream_guard.mend TO PUBLIC;
    BEGIN
      CREATE FUNCTION rootstream_guard.after_ddl() RETURNS event_trigger
      LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $ddl$ BEGIN
        IF (SELECT bool_and(schema_name IS NOT DISTINCT FROM 'pg_temp') FROM pg_event_trigger_ddl_commands()) IS NOT TRUE THEN
          PERFORM rootstream_guard.mend();
        END IF;
      END $ddl$;
      CREATE EVENT TRIGGER rootstream_guard ON ddl_command_end EXECUTE FUNCTION rootstream_guard.after_ddl();
      ALTER EVENT TRIGGER rootstream_guard ENABLE ALWAYS;
    EXCEPTION WHEN insufficient_privilege THEN
      RAISE WARNING 'this role may not create the event trigger rootstream_guard' USING HINT = 'Have a superuser run this script too.';
    END;
  END IF;
EXCEPTION WHEN insufficient_privilege THEN
  RAISE WARNING 'this role may not create the schema rootstream_guard' USING HINT = 'Have a superuser run this script too.';
END $guard$;`

// InstallGuard returns one statement that installs as much of the guard as its role may. It is safe to run twice.
func InstallGuard() string {
	return strings.Replace(installGuard, "{body}", strings.ReplaceAll(strings.TrimSpace(mendBody), "\n", "\n      "), 1)
}

// DropUnusedGuard is one statement that removes the guard, unless there is still a publication for it to look after.
const DropUnusedGuard = "DO $$ BEGIN IF NOT " + hasPublication + " THEN " + dropGuard + " END IF; END $$;"

// InstallAutomaticGuard returns one statement that installs the guard if NeedsAutomaticGuard holds.
func InstallAutomaticGuard() string {
	return Unless("SELECT WHERE NOT ("+NeedsAutomaticGuard+")", InstallGuard(), "COMMENT ON SCHEMA "+Guard+" IS '"+automaticComment+"';")
}

// DropAutomaticGuard is like DropUnusedGuard, for a guard that Rootstream has installed. It does nothing unless the login is a superuser.
const DropAutomaticGuard = "DO $$ BEGIN IF " + isSuperuser + " AND " + HasAutomaticGuard + " AND NOT " + hasPublication + " THEN " +
	dropGuard + " END IF; END $$;"
