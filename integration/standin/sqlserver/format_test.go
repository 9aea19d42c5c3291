package sqlserver_test

import (
	"strings"
	"testing"
)

func TestForJSON(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT (SELECT id, total FROM sale WHERE customer = c.id ORDER BY id DESC FOR JSON PATH) FROM customer c ORDER BY id \
			=> [{"id":11,"total":7.50},{"id":10,"total":5.00}]; [{"id":12,"total":1.00}]; NULL
		SELECT id, customer AS [by.id], total AS [by.total] FROM sale WHERE id > 11 ORDER BY id FOR JSON PATH, ROOT('s') \
			=> {"s":[{"id":12,"by":{"id":2,"total":1.00}},{"id":13}]}
		SELECT total AS [a.b] FROM sale WHERE id = 13 FOR JSON PATH, INCLUDE_NULL_VALUES, WITHOUT_ARRAY_WRAPPER => {"a":{"b":null}}
		SELECT id AS [a.b] FROM sale WHERE id = 13 FOR JSON AUTO => [{"a.b":13}]
		SELECT (SELECT 1 AS n FOR JSON PATH) AS a, (SELECT 1 AS n FOR JSON PATH, WITHOUT_ARRAY_WRAPPER) AS b, JSON_QUERY('[1]') AS c, \
			ISNULL((SELECT 1 AS n FOR JSON PATH), '[]') AS d FOR JSON PATH => [{"a":[{"n":1}],"b":"{\"n\":1}","c":[1],"d":"[{\"n\":1}]"}]
		SELECT 'a/' + CHAR(9) + CHAR(1) AS s, CAST(1 AS bit) AS b, 1.5e0 AS f, $2 AS m, 0x00FF AS x, CAST('20240102' AS datetime) AS d \
			FOR JSON PATH => [{"s":"a\/\t\u0001","b":true,"f":1.500000000000000e+000,"m":2.0000,"x":"AP8=","d":"2024-01-02T00:00:00"}]
		SELECT j FROM customer c CROSS APPLY (SELECT id FROM sale WHERE customer = c.id FOR JSON PATH) x (j) WHERE c.id = 3 => NULL
		SELECT id FROM sale WHERE id = 0 FOR JSON PATH
		SELECT * FROM (SELECT id FROM sale FOR JSON PATH) q => error 8155
		SELECT (SELECT id FROM sale UNION SELECT 1 FOR JSON PATH) => error 1086
		SELECT 1 FOR JSON PATH => error 13605
		SELECT 1 AS a FOR JSON AUTO => error 13600
		SELECT 1 AS [a.b], 2 AS c, 3 AS [a.d] FOR JSON PATH => error 13601
		SELECT 1 AS [a.] FOR JSON PATH => error 13603
		SELECT 1 AS a FOR JSON PATH, ROOT, WITHOUT_ARRAY_WRAPPER => error 13620
		SELECT s.id, c.name FROM sale s, customer c FOR JSON AUTO => error 60000`)
	c.want("SELECT REPLICATE('x', 2027) AS a FOR JSON PATH", `[{"a":"`+strings.Repeat("x", 2026)+`; x"}]`)
}

func TestForXML(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		UPDATE customer SET name = 'B&o' WHERE id = 2
		SELECT STUFF((SELECT ', ' + name FROM customer ORDER BY id DESC FOR XML PATH('')), 1, 2, '') => Cy, B&amp;o, Ann
		SELECT STUFF((SELECT ',' + name FROM customer ORDER BY id FOR XML PATH(''), TYPE).value('.', 'nvarchar(max)'), 1, 1, '') => Ann,B&o,Cy
		SELECT x.v.value('(./text())[1]', 'varchar(5)') FROM (SELECT name AS [text()] FROM customer ORDER BY id \
			FOR XML PATH(''), TYPE) x (v) => AnnB&
		SELECT (SELECT name FROM customer WHERE id = 1 FOR XML PATH('')), (SELECT name FROM customer WHERE id = 0 FOR XML PATH('')) \
			=> <name>Ann</name>|NULL
		SELECT (SELECT id AS [data()] FROM customer ORDER BY id FOR XML PATH('')) => 1 2 3
		SELECT (SELECT id AS [@id], total FROM sale WHERE id > 11 ORDER BY id FOR XML PATH, ROOT) \
			=> <root><row id="12"><total>1.00</total></row><row id="13"/></root>
		SELECT (SELECT id AS [@id] FROM sale FOR XML PATH('')) => error 6864
		SELECT (SELECT CHAR(1) FOR XML PATH(''), TYPE) => error 6841
		SELECT (SELECT name FROM customer FOR XML PATH(''), TYPE).value('/name[1]', 'int') => error 60000`)
}

func TestFormatAndTimeZones(t *testing.T) {
	_, c := newClient(t)
	const zone = " AS datetime2(0)) AT TIME ZONE 'Central European Standard Time'"
	c.script(`
		SELECT FORMAT(-2432.075, 'C', 'en-us'), FORMAT(1234567.5, 'N', 'de-DE'), FORMAT(42, 'D5'), FORMAT($1234.5, '#,##0.00', 'en-GB') \
			=> ($2,432.08)|1.234.567,50|00042|1,234.50
		DECLARE @d datetime = '2011-10-01 15:04:05.997'; SELECT FORMAT(@d, 'd', 'en-US'), FORMAT(@d, 'D', 'en-gb'), \
			FORMAT(@d, 'dd/MM/yyyy', 'de-de'), FORMAT(@d, 'yyyy-MM-ddTHH:mm:ss.fff') => 10/1/2011|01 October 2011|01.10.2011|2011-10-01T15:04:05.997
		SELECT FORMAT('1', 'N') => error 8116
		SELECT FORMAT(1, 'N', 'zh-cn') => error 60000
		SELECT FORMAT(GETDATE(), 'MMMM', 'de-de') => error 60000
		SELECT CAST('2015-03-29T01:01:00'` + zone + ` => 2015-03-29T01:01:00+01:00
		SELECT CAST('2015-03-29T02:01:00'` + zone + ` => 2015-03-29T03:01:00+02:00
		SELECT CAST('2015-10-25T02:00:00'` + zone + ` => 2015-10-25T02:00:00+02:00
		SELECT CAST('2015-10-25T03:01:00'` + zone + ` AT TIME ZONE 'UTC' => 2015-10-25T02:01:00Z
		SELECT CAST('20150101' AS date) AT TIME ZONE 'UTC' => error 8116
		SELECT GETDATE() AT TIME ZONE 'Europe/Paris' => error 9820
		SELECT DATENAME(month, '20240203'), DAY(EOMONTH('20240203')), DATEPART(iso_week, '20210101'), TRY_CAST('x' AS int), IIF(1 = 1, 'y', 'n') \
			=> February|29|53|NULL|y`)
}
