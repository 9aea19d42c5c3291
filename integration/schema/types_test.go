package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// An extreme is a type with two of its values, each as a literal and as the JSON that it becomes.
type extreme struct{ declared, low, lowJSON, high, highJSON string }

var nines = strings.Repeat("9", 38)

func number(declared, low, high string) extreme { return extreme{declared, low, low, high, high} }

func text(declared, low, high string) extreme {
	return extreme{declared, "'" + low + "'", `"` + low + `"`, "'" + high + "'", `"` + high + `"`}
}

var postgresExtremes = []extreme{
	number("boolean", "false", "true"),
	number("smallint", "-32768", "32767"),
	number("integer", "-2147483648", "2147483647"),
	number("bigint", "-9223372036854775808", "9223372036854775807"),
	number("numeric(38,0)", "-"+nines, nines),
	{"numeric", "'NaN'", `"NaN"`, nines + nines + "." + nines, nines + nines + "." + nines},
	number("price", "-99999999.99", "0.01"),
	number("real", "-3.4028235e+38", "1e-45"),
	number("double precision", "5e-324", "1.7976931348623157e+308"),
	text("double precision", "-Infinity", "NaN"),
	text("money", "-$92,233,720,368,547,758.08", "$92,233,720,368,547,758.07"),
	{"text", "''", `""`, `E'"\\\n😀'`, `"\"\\\n😀"`},
	text("varchar(2)", " ", "😀😀"),
	{"char(3)", "''", `"   "`, "'é'", `"é  "`},
	{"bytea", `'\x'`, `""`, `'\x00ff'`, `"AP8="`},
	text("date", "4713-01-01 BC", "5874897-12-31"),
	text("date", "-infinity", "infinity"),
	text("time", "00:00:00", "24:00:00"),
	text("timetz", "00:00:00+15:59", "23:59:59.999999-15:59"),
	text("timestamp", "0001-01-01T00:00:00", "294276-12-31T23:59:59.999999"),
	{"timestamptz", "'-infinity'", `"-infinity"`, "'2024-02-29 13:05:00.000001+14'", `"2024-02-28T23:05:00.000001Z"`},
	text("interval", "P-178000000Y", "P1M-2DT0.000001S"),
	text("uuid", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
	{"json", `'{"b":1,"a":1e400}'`, `{"b":1,"a":1e400}`, `'"x"'`, `"x"`},
	{"jsonb", "'[]'", "[]", `'{"n": ` + nines + `}'`, `{"n":` + nines + `}`},
	{"bigint[]", "'{}'", "[]", "'{{9223372036854775807,NULL},{1,2}}'", "[[9223372036854775807,null],[1,2]]"},
	{"text[]", `'{""}'`, `[""]`, `'{"NULL",NULL,"a,b"}'`, `["NULL",null,"a,b"]`},
	text("mood", "sad", "quite ok"),
	text("pair", "(,)", "(1,a)"),
	text("int8range", "empty", "[1,)"),
	text("inet", "0.0.0.0/0", "ffff::1"),
	text("macaddr", "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"),
	text("bit varying(4)", "", "1010"),
	text("point", "(0,0)", "(1e+308,-0.1)"),
	text("xml", "", "plain"),
}

var sqlServerExtremes = []extreme{
	{"bit", "0", "false", "1", "true"},
	number("tinyint", "0", "255"),
	number("smallint", "-32768", "32767"),
	number("int", "-2147483648", "2147483647"),
	number("bigint", "-9223372036854775808", "9223372036854775807"),
	number("decimal(38,0)", "-"+nines, nines),
	{"numeric(38,38)", "-." + nines, "-0." + nines, "." + strings.Repeat("0", 37) + "1", "0." + strings.Repeat("0", 37) + "1"},
	number("money", "-922337203685477.5808", "922337203685477.5807"),
	number("smallmoney", "-214748.3648", "214748.3647"),
	number("real", "-3.4e+38", "1.18e-38"),
	number("float", "2.23e-308", "1.79e+308"),
	{"char(3)", "''", `"   "`, "'é'", `"é  "`},
	{"nchar(2)", "N'Ξ'", `"Ξ "`, "N'😀'", `"😀"`},
	text("varchar(4)", "", "año "),
	{"nvarchar(4)", `N'"\'`, `"\"\\"`, "N'😀😀'", `"😀😀"`},
	text("varchar(max)", "", strings.Repeat("é", 9000)),
	{"nvarchar(max)", "N''", `""`, "N'" + strings.Repeat("日", 9000) + "'", `"` + strings.Repeat("日", 9000) + `"`},
	text("text", "", "é"),
	{"ntext", "N''", `""`, "N'Ξ'", `"Ξ"`},
	{"binary(3)", "0x00", `"AAAA"`, "0xFFFFFF", `"////"`},
	{"varbinary(max)", "0x", `""`, "0x00FF", `"AP8="`},
	{"image", "0x00", `"AA=="`, "0xFF", `"/w=="`},
	text("uniqueidentifier", "00000000-0000-0000-0000-000000000000", "00112233-4455-6677-8899-AABBCCDDEEFF"),
	text("date", "0001-01-01", "9999-12-31"),
	text("time(7)", "00:00:00", "23:59:59.9999999"),
	text("smalldatetime", "1900-01-01T00:00:00", "2079-06-06T23:59:00"),
	text("datetime", "1753-01-01T00:00:00.003", "9999-12-31T23:59:59.997"),
	text("datetime2(7)", "0001-01-01T00:00:00", "9999-12-31T23:59:59.9999999"),
	text("datetimeoffset(7)", "0001-01-01T00:00:00-14:00", "9999-12-31T23:59:59.9999999+14:00"),
	text("xml", "plain", "<a>1</a>"),
}

var sqliteExtremes = []extreme{
	number("INTEGER", "-9223372036854775808", "9223372036854775807"),
	number("REAL", "5e-324", "1.7976931348623157e+308"),
	{"REAL", "-9e999", `"-Infinity"`, "9e999", `"Infinity"`},
	number("NUMERIC", "0.1", "9007199254740993"),
	number("BOOLEAN", "0", "1"),
	{"TEXT", "''", `""`, `'"\' || char(10) || '😀'`, `"\"\\\n😀"`},
	{"BLOB", "x''", `""`, "x'00ff'", `"AP8="`},
	text("DATETIME", "0000-01-01 00:00:00", "9999-12-31 23:59:59.999"),
	{"", "-1", "-1", "'any'", `"any"`},
}

// TestEveryTypeAtItsExtremes sends the rows by a snapshot and as changes: to
// documents, and to a table that is created for them in a database of the source's kind.
func TestEveryTypeAtItsExtremes(t *testing.T) {
	play(t,
		scenario{"extremes", carrying(postgresExtremes, "CREATE TYPE mood AS ENUM ('sad', 'quite ok')",
			"CREATE TYPE pair AS (n int, word text)", "CREATE DOMAIN price AS numeric(10,2)"), on(postgres)},
		scenario{"extremes", carrying(sqlServerExtremes), on(cdc, changeTracking)},
		scenario{"extremes", carrying(sqliteExtremes), on(sqlite)},
	)
}

func carrying(extremes []extreme, types ...string) func(*live) {
	return func(l *live) {
		names, declared, low, high := "id", "id int NOT NULL PRIMARY KEY", "", ""
		for i, e := range extremes {
			names, declared = fmt.Sprintf("%s, c%d", names, i), fmt.Sprintf("%s, c%d %s", declared, i, e.declared)
			low, high = low+", "+e.low, high+", "+e.high
		}
		insert := func(first int) {
			l.Source.Exec(fmt.Sprintf("INSERT INTO accounts VALUES (%d%s)", first, low), fmt.Sprintf("INSERT INTO accounts VALUES (%d%s)", first+1, high),
				fmt.Sprintf("INSERT INTO accounts (id) VALUES (%d)", first+2))
		}
		l.Source.Exec(append(types, "CREATE TABLE accounts ("+declared+")")...)
		insert(0)

		entity := &rig.Entity{Name: "accounts", Table: "accounts"}
		documents := named(l.t, l.Deployment.Pipeline(l.Source, rig.KV(l.t), entity))
		entity.Place, entity.Prefix, l.accounts.Target = documents.Name, "A", rig.Settings{"createTable": true}
		for _, p := range []*rig.Pipeline{documents, l.Pipeline} {
			p.Apply()
			p.Wait()
		}
		insert(3)
		documents.Wait()
		l.Wait()

		stored := documents.Read(entity)
		for id := range 6 {
			fields := rig.Decode[map[string]json.RawMessage](l.t, stored[fmt.Sprint("A::", id)].Body)
			for i, e := range extremes {
				if got, want := string(fields[fmt.Sprint("c", i)]), []string{e.lowJSON, e.highJSON, "null"}[id%3]; got != want {
					l.t.Errorf("%s in row %d: got %.80s, want %.80s", e.declared, id, got, want)
				}
			}
		}
		// SQLite is no target, so its rows are read back by verify alone.
		if l.Source.Type != rig.TypeSQLite {
			l.same("accounts", names)
		}
		l.Run("verify", l.Name)
		l.Run("verify", documents.Name)
	}
}
