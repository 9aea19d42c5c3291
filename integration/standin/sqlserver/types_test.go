package sqlserver_test

import (
	"database/sql"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
)

func TestNumbers(t *testing.T) {
	_, c := newClient(t)
	c.script(`
		SELECT 7 / 2, -7 % 3, 7 / 2.0, 1.5 * 1.25, 1 + '2', 5 & 3, ~0 => 3|-1|3.500000|1.875|3|1|-1
		SELECT 2147483647 + 1 => error 8115
		SELECT 2147483648 + 1, -2147483648 => 2147483649|-2147483648
		SELECT 1 / 0 => error 8134
		SELECT CAST(256 AS tinyint) => error 220
		SELECT CAST('1.5' AS int) => error 245
		SELECT CAST('' AS int), CAST(' 007 ' AS int), TRY_CAST('x' AS int), CAST('true' AS bit) => 0|7|NULL|true
		SELECT CAST(10.6496 AS int), CAST(-10.6496 AS numeric), CAST(10.3496847 AS money), CAST($2.5 AS int) => 10|-11|10.3497|3
		SELECT CAST(0.0000009000 AS decimal(30,20)) * CAST(1.0000000000 AS decimal(30,20)) => 0.00000090000000000
		SELECT CAST(0.0000009000 AS decimal(30,10)) * CAST(1.0000000000 AS decimal(30,10)) => 0.000001
		SELECT 99999999999999999999999999999999999998 + 1 => 99999999999999999999999999999999999999
		SELECT 99999999999999999999999999999999999999 + 1 => error 8115
		SELECT CAST(100 AS decimal(4,2)) => error 8115
		SELECT ROUND(123.4545, 2), ROUND(150.75, 0, 1), ROUND(1234, -2), CEILING(-1.5), FLOOR(-1.5), ABS(-2.5), POWER(2, 10) => 123.4500|150.00|1200|-1|-2|2.5|1024
		SELECT CAST(1234567e0 AS varchar), CAST($1.2345 AS varchar), CAST(123 AS varchar(2)), CAST(CAST(0.1 AS real) AS float) => 1.23457e+006|1.23|*|0.10000000149011612
		SELECT CAST(1 AS bit) + CAST(1 AS bit) => error 8117
		SELECT CAST(258 AS binary(4)), CAST(0x0102 AS int), CONVERT(varchar, 0xAB01, 1), CONVERT(binary(2), 'AB01', 2) => 0x00000102|258|0xAB01|0xAB01`)
}

func TestStrings(t *testing.T) {
	_, c := newClient(t)
	c.script(`
		SELECT IIF('abc' = 'ABC  ', 1, 0), IIF(N'é' = N'e', 1, 0), IIF(N'é' = N'E' COLLATE Latin1_General_CI_AI, 1, 0), IIF('a' = 'A' COLLATE Latin1_General_CS_AS, 1, 0) => 1|0|1|0
		SELECT v FROM (VALUES ('ab'), ('a-c')) t(v) ORDER BY v => a-c; ab
		SELECT v FROM (VALUES (N'ab'), (N'a-c')) t(v) ORDER BY v => ab; a-c
		SELECT v FROM (VALUES (N'b'), (N'B'), (N'a'), (N'é'), (N'f'), (N'1'), (N'_')) t(v) ORDER BY v COLLATE Latin1_General_CS_AS => _; 1; a; b; B; é; f
		SELECT v FROM (VALUES (N'b'), (N'B'), (N'a')) t(v) ORDER BY v COLLATE Latin1_General_BIN2 => B; a; b
		SELECT 'é日', N'é日😀', LEN(N'😀 '), DATALENGTH(N'ab '), CAST('ab' AS char(4)) + 'c', CAST('abcdef' AS varchar(3)) => é?|é日😀|2|6|ab  c|abc
		SELECT 'a' + NULL, CONCAT('a', NULL, 1), CONCAT_WS('-', 'a', NULL, 'b'), ISNULL(CAST(NULL AS char(2)), 'abc'), COALESCE(NULL, 'abc'), NULLIF(1, 1) => NULL|a1|a-b|ab|abc|NULL
		SELECT SUBSTRING('abcdef', 0, 3), RIGHT('abc', 2), CHARINDEX('B', 'abab', 3), REPLACE('aAa', 'a', 'b'), STUFF('abc', 2, 1, 'XY'), QUOTENAME('a]b') => ab|bc|4|bbb|aXYc|[a]]b]
		SELECT LEN(REPLICATE('a', 9000)), LEN(REPLICATE(CAST('a' AS varchar(max)), 9000)) => 8000|9000
		SELECT IIF('abc' LIKE 'A_[b-d]', 1, 0), IIF('5%' LIKE '%!%' ESCAPE '!', 1, 0), IIF('a ' LIKE 'a', 1, 0), IIF(N'a ' LIKE N'a', 1, 0) => 1|1|1|0
		CREATE TABLE t (a varchar(5) COLLATE Latin1_General_CS_AS, b varchar(5), x text)
		SELECT 1 FROM t WHERE a = b => error 468
		SELECT 1 FROM t WHERE a = b COLLATE DATABASE_DEFAULT
		SELECT a + b FROM t => error 451
		SELECT 1 FROM t WHERE x = 'a' => error 402
		SELECT DISTINCT x FROM t => error 421
		INSERT t (b) VALUES ('abcdef') => error 2628
		INSERT t (b) VALUES ('abcde   ')
		SELECT CAST(g AS char(36)) FROM (SELECT CAST(v AS uniqueidentifier) FROM (VALUES ('00000000-0000-0000-0000-000000000002'), ('FFFFFFFF-0000-0000-0000-000000000001')) t(v)) q(g) ORDER BY g => FFFFFFFF-0000-0000-0000-000000000001; 00000000-0000-0000-0000-000000000002
		SELECT CAST('<a>' AS xml) => error 9400`)
}

func TestDatesAndTimes(t *testing.T) {
	_, c := newClient(t)
	c.script(`
		SELECT CAST('1998-01-01 23:59:59.999' AS datetime), CAST('19980101 23:59:59.995' AS datetime) => 1998-01-02T00:00:00Z|1998-01-01T23:59:59.997Z
		SELECT CAST(CAST('2020-01-01 00:00:00.333' AS datetime) AS datetime2) => 2020-01-01T00:00:00.3333333Z
		SELECT CAST('2020-01-01 00:00:00.3333' AS datetime) => error 241
		SELECT CAST('1752-12-31' AS datetime) => error 242
		SELECT CAST('2021-02-29' AS date) => error 241
		SELECT CAST('2007-05-08 12:35:29.999' AS smalldatetime), CAST('9999-12-31 23:59:59.9999999' AS datetime2), CAST('0001-01-01' AS date) => 2007-05-08T12:36:00Z|9999-12-31T23:59:59.9999999Z|0001-01-01T00:00:00Z
		SELECT CAST('2020-01-01T01:00:00.126-05:30' AS datetimeoffset(2)), CAST('12:00:00.5' AS time(0)) => 2020-01-01T01:00:00.13-05:30|0001-01-01T12:00:01Z
		SELECT IIF(CAST('2020-01-01 01:00 +01:00' AS datetimeoffset) = '2020-01-01 00:00', 1, 0) => 1
		DECLARE @d datetime = '2024/1/31 14:05'; SELECT CONVERT(char(8), @d, 112), CONVERT(varchar, @d, 121), CAST(@d AS varchar), CONVERT(varchar, @d, 126) => 20240131|2024-01-31 14:05:00.000|Jan 31 2024  2:05PM|2024-01-31T14:05:00
		SELECT DATEADD(month, 1, '2024-01-31'), DATEDIFF(year, '2005-12-31', '2006-01-01'), DATEDIFF(week, '2024-01-06', '2024-01-07'), DATEPART(weekday, '2024-01-07'), EOMONTH('2023-02-03') => 2024-02-29T00:00:00Z|1|1|1|2023-02-28T00:00:00Z
		SELECT CAST('2020-01-01' AS date) + 1 => error 206`)
}

func TestParametersKeepTheirValues(t *testing.T) {
	_, c := newClient(t)
	at := time.Date(2024, 2, 29, 1, 2, 3, 456789100, time.FixedZone("", 3600))
	c.want("SELECT @p1, @p2, @p3, @p4, @p5, @p6, @p7, @p8", "-9223372036854775808|日本|0x00FF|1.5|true|NULL|2024-02-29T01:02:03.4567891+01:00|",
		int64(-1<<63), "日本", []byte{0, 255}, 1.5, true, nil, at, mssql.VarChar(""))
	var doubled int64
	if _, err := c.conn.ExecContext(t.Context(), "SET @out = @p1 * 2", 21, sql.Named("out", sql.Out{Dest: &doubled})); err != nil || doubled != 42 {
		t.Errorf("output parameter: %d, %v", doubled, err)
	}
}
