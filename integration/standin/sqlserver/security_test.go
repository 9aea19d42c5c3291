package sqlserver_test

import (
	"database/sql"
	"net/url"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
)

func readerURL(t *testing.T, db *sqlservertest.Database, password string) string {
	u, err := url.Parse(db.URL + "&app+name=reports")
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword("reader", password)
	return u.String()
}

func withReader(t *testing.T) (db *sqlservertest.Database, owner, reader client) {
	db, owner = handScanned(t, "id int PRIMARY KEY, mail varchar(30) MASKED WITH (FUNCTION = 'email()')")
	owner.script(`
		INSERT t VALUES (1, 'ann@example.com'), (2, 'bo@example.com'); EXEC sys.sp_cdc_scan
		CREATE LOGIN reader WITH PASSWORD = 'secret'; CREATE USER reader FOR LOGIN reader`)
	return db, owner, connect(t, readerURL(t, db, "secret"))
}

func TestGrantsAreEnforced(t *testing.T) {
	_, owner, reader := withReader(t)
	reader.script(`
		SELECT id FROM t => error 229
		SELECT OBJECT_ID('t'), COUNT(*), sys.fn_cdc_get_min_lsn('dbo_t') FROM sys.tables => NULL|0|0x00000000000000000000
		EXEC sys.sp_cdc_help_change_data_capture
		EXEC sys.sp_cdc_get_captured_columns 'dbo_t' => error 22981
		EXEC sys.sp_cdc_disable_table 'dbo', 't', 'all' => error 22904
		SELECT 1 FROM sys.dm_cdc_log_scan_sessions => error 297
		SELECT 1 FROM msdb.dbo.cdc_jobs => error 229
		CREATE TABLE mine (a int) => error 262
		GRANT SELECT ON t TO reader => error 15247`)
	owner.script("CREATE VIEW v AS SELECT id FROM t\nGRANT SELECT ON v TO reader")
	reader.want("SELECT COUNT(*), HAS_PERMS_BY_NAME('dbo.t', 'OBJECT', 'SELECT') FROM v", "2|0")
	owner.script("GRANT SELECT ON SCHEMA::dbo TO reader; GRANT VIEW DATABASE STATE TO reader")
	reader.script(`
		SELECT mail, UPPER(mail) FROM t WHERE mail LIKE 'ann%' => aXXX@XXXX.com|xxxx
		SELECT id FROM cdc.dbo_t_CT => error 229
		SELECT tran_count FROM sys.dm_cdc_log_scan_sessions WHERE session_id = 0 => 2
		DELETE t => error 229`)
	owner.script("ALTER ROLE db_datareader ADD MEMBER reader; GRANT UNMASK TO reader; DENY SELECT ON v TO reader")
	reader.script(`
		SELECT mail FROM t WHERE id = 2 => bo@example.com
		SELECT COUNT(*) FROM cdc.dbo_t_CT => 2
		SELECT id FROM v => error 229`)
}

func TestRowLevelSecurityFiltersTheTableAlone(t *testing.T) {
	_, owner, reader := withReader(t)
	owner.script(`
		ALTER ROLE db_datareader ADD MEMBER reader
		CREATE FUNCTION dbo.allowed(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id = 1 OR USER_NAME() = 'dbo'
		CREATE SECURITY POLICY own ADD FILTER PREDICATE dbo.allowed(id) ON dbo.t WITH (STATE = ON)
		ADD SENSITIVITY CLASSIFICATION TO dbo.t.mail WITH (LABEL = 'Confidential', RANK = HIGH)
		SELECT COUNT(*) FROM t => 2
		SELECT OBJECT_NAME(target_object_id) FROM sys.security_predicates => t
		SELECT minor_id, label, rank FROM sys.sensitivity_classifications => 2|Confidential|30`)
	reader.want("SELECT (SELECT COUNT(*) FROM t), COUNT(*) FROM cdc.dbo_t_CT", "1|2")
}

func TestLoginsAndWhatTheServerSawOfThem(t *testing.T) {
	db, _, reader := withReader(t)
	wrong, err := sql.Open("sqlserver", readerURL(t, db, "wrong"))
	if err != nil {
		t.Fatal(err)
	}
	defer wrong.Close()
	if wrong.Ping() == nil {
		t.Error("a wrong password was accepted")
	}
	reader.want("SELECT @p1", "1", 1)
	connect(t, readerURL(t, db, "secret"))
	if got := db.Server.PeakConnections("reports"); got != 2 {
		t.Errorf("peak of %d connections, want 2", got)
	}
	want := sqlserver.Request{Application: "reports", User: "reader", Database: db.Name, SQL: "SELECT @p1"}
	if !slices.Contains(db.Server.Requests(), want) {
		t.Errorf("the log lacks %+v", want)
	}
}

func TestWhatIsNotImplementedIsAnError(t *testing.T) {
	c := connect(t, sqlservertest.NewStandIn(t, sqlserver.Options{}).URL)
	c.script(`
		SELECT 1 AS a FOR XML RAW => error 60000
		SELECT FORMAT(1, 'E') => error 60000
		SET ANSI_NULLS OFF => error 60000
		SELECT geography::Parse('FULLGLOBE').STArea() => error 60000
		CREATE TABLE t (a int PRIMARY KEY WITH (IGNORE_DUP_KEY = ON)) => error 60000
		SELECT CUME_DIST() OVER (ORDER BY name) FROM sys.objects => error 60000`)
}

func TestPermissionsOnColumns(t *testing.T) {
	_, owner, reader := withReader(t)
	owner.script("GRANT SELECT ON t (id) TO reader")
	reader.script(`
		SELECT MAX(id) FROM t => 2
		SELECT id FROM t WHERE mail IS NULL => error 230
		SELECT * FROM t => error 230
		SELECT COUNT(*) FROM t => error 230
		SELECT HAS_PERMS_BY_NAME('t', 'OBJECT', 'SELECT'), HAS_PERMS_BY_NAME('t', 'OBJECT', 'SELECT', 'id', 'COLUMN') => 0|1`)
	owner.script("REVOKE SELECT ON t FROM reader")
	reader.script("SELECT id FROM t => error 229")
}

func TestReferencesShowToWhoMayViewTheDefinition(t *testing.T) {
	_, owner, reader := withReader(t)
	const references = "SELECT referenced_entity_name, referenced_minor_name FROM sys.dm_sql_referenced_entities('dbo.v', 'OBJECT')"
	owner.script("CREATE VIEW v AS SELECT id FROM t\nGRANT SELECT ON v TO reader")
	reader.script(references)
	owner.script("GRANT VIEW DEFINITION ON v TO reader")
	reader.script(references + " WHERE referenced_minor_name IS NOT NULL => t|id")
}

func TestATriggerRunsWhileItIsEnabled(t *testing.T) {
	_, owner, _ := withReader(t)
	owner.script(`
		CREATE TRIGGER wipes ON t AFTER INSERT AS UPDATE t SET mail = NULL
		ALTER TABLE t DISABLE TRIGGER wipes
		INSERT t VALUES (3, 'c')
		SELECT COUNT(mail), (SELECT is_disabled + 0 FROM sys.triggers) FROM t => 3|1
		ALTER TABLE t ENABLE TRIGGER wipes
		INSERT t VALUES (4, 'd')
		SELECT COUNT(mail) FROM t => 0`)
}
