package sqlserver_test

import "testing"

const shop = `
	CREATE TABLE customer (id int PRIMARY KEY, name nvarchar(20) NOT NULL)
	CREATE TABLE sale (id int PRIMARY KEY, customer int REFERENCES customer, total decimal(10,2), INDEX by_customer (customer))
	INSERT customer VALUES (1, N'Ann'), (2, N'Bo'), (3, N'Cy')
	INSERT sale VALUES (10, 1, 5), (11, 1, 7.5), (12, 2, 1), (13, NULL, NULL)`

func TestSelect(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT c.id, s.id FROM customer c JOIN sale s ON s.customer = c.id ORDER BY 2 => 1|10; 1|11; 2|12
		SELECT c.id, s.id FROM customer c LEFT JOIN sale s ON s.customer = c.id AND s.total > 6 ORDER BY c.id => 1|11; 2|NULL; 3|NULL
		SELECT c.id, s.id FROM customer c RIGHT JOIN sale s ON s.customer = c.id WHERE c.id IS NULL => NULL|13
		SELECT c.id, s.id FROM customer c FULL JOIN sale s ON s.customer = c.id ORDER BY 1, 2 => NULL|13; 1|10; 1|11; 2|12; 3|NULL
		SELECT c.id, x.id FROM customer c OUTER APPLY (SELECT TOP 1 id FROM sale WHERE customer = c.id ORDER BY total DESC) x ORDER BY 1 \
			=> 1|11; 2|12; 3|NULL
		SELECT id FROM customer WHERE id NOT IN (SELECT customer FROM sale)
		SELECT id FROM customer c WHERE NOT EXISTS (SELECT * FROM sale WHERE customer = c.id) => 3
		SELECT customer, COUNT(*), SUM(total), AVG(total), MAX(id) FROM sale GROUP BY customer HAVING COUNT(total) > 0 ORDER BY 1 \
			=> 1|2|12.50|6.250000|11; 2|1|1.00|1.000000|12
		SELECT COUNT(*), COUNT(DISTINCT customer), SUM(id) FROM sale WHERE id > 99 => 0|0|NULL
		SELECT id % 2 + 1, COUNT(*) FROM sale GROUP BY id % 2 ORDER BY 1 => 1|2; 2|2
		SELECT STRING_AGG(name, ',') WITHIN GROUP (ORDER BY id DESC) FROM customer => Cy,Bo,Ann
		SELECT id, SUM(total) OVER (PARTITION BY customer), ROW_NUMBER() OVER (ORDER BY id DESC), SUM(id) OVER (ORDER BY customer) \
			FROM sale ORDER BY id => 10|12.50|4|34; 11|12.50|3|34; 12|1.00|2|46; 13|NULL|1|13
		SELECT id FROM sale ORDER BY id DESC OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY => 12; 11
		SELECT customer FROM sale UNION SELECT id FROM customer ORDER BY 1 => NULL; 1; 2; 3
		SELECT id FROM customer EXCEPT SELECT customer FROM sale => 3
		WITH big AS (SELECT id FROM sale WHERE total > 2) SELECT COUNT(*) FROM big a, big b => 4
		SELECT id FROM customer WHERE ((id + 1) * 2) > 6 /* a /* nested */ comment */ => 3
		SELECT q.n FROM (SELECT TOP 1 id AS n FROM sale ORDER BY id) q WHERE q.n = 11
		SELECT q.r FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY id) AS r FROM sale) q WHERE q.id = 12 => 3
		SELECT SUM(value) FROM GENERATE_SERIES(1, 100) => 5050`)
}

func TestRefusals(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT * FROM (SELECT id FROM sale ORDER BY id) q => error 1033
		SELECT * FROM (SELECT id + 1 FROM sale) q => error 8155
		SELECT * FROM (SELECT id, ID FROM sale) q => error 8156
		SELECT id FROM sale WHERE (id, customer) > (1, 2) => error 4145
		SELECT id, COUNT(*) FROM sale GROUP BY customer => error 8120
		SELECT id FROM sale, customer => error 209
		SELECT x.id FROM sale => error 4104
		SELECT sale.id FROM sale s => error 4104
		SELECT nope FROM sale => error 207
		SELECT 1 FROM nope => error 208
		SELECT 1 FROM sale s JOIN (SELECT s.id) q ON 1 = 1 => error 4104
		SELECT id FROM sale WHERE COUNT(*) > 1 => error 147
		SELECT DISTINCT customer FROM sale ORDER BY id => error 145
		SELECT (SELECT id FROM sale) => error 512
		SELECT id FROM sale WHERE id => error 4145
		SELECT 1 FROM sale JOIN customer => error 102
		SELECT 'open => error 105
		SELECT 1 /* open => error 113
		SELECT @missing => error 137
		SELECT id AS key FROM sale => error 156
		SELECT id FROM sale LIMIT 1 => error 102`)
}

// These are the mistakes that a program makes when it wraps a statement or adds to its clauses.
func TestRefusalsOfRewrittenQueries(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT * FROM (WITH c AS (SELECT id FROM sale) SELECT id FROM c) q => error 156
		WITH a AS (WITH c AS (SELECT id FROM sale) SELECT id FROM c) SELECT id FROM a => error 156
		WITH a AS (SELECT 1 AS n), A AS (SELECT 2 AS n) SELECT n FROM a => error 239
		SELECT * FROM (SELECT id FROM sale OPTION (MAXRECURSION 5)) q => error 156
		SELECT * FROM (SELECT id FROM sale;) q => error 102
		CREATE VIEW v AS SELECT id FROM sale ORDER BY id => error 1033
		SELECT id FROM sale WHERE id IN (SELECT id FROM sale ORDER BY id) => error 1033
		SELECT TOP 1 id FROM sale ORDER BY id UNION ALL SELECT 1 => error 156
		SELECT COUNT(*) FROM (SELECT TOP 1 id FROM sale ORDER BY id UNION SELECT TOP 1 id FROM sale ORDER BY id DESC) q => 2
		SELECT id FROM sale ORDER BY id, sale.id => error 169
		SELECT id AS n FROM sale ORDER BY n, id DESC => error 169
		SELECT id FROM sale ORDER BY total, sale.total => error 169
		SELECT id FROM sale ORDER BY 'a' => error 408
		SELECT id FROM sale ORDER BY id, CAST(1 + 1 AS bigint) => error 408
		DECLARE @n int = 1; SELECT id FROM sale ORDER BY @n => error 1008
		SELECT TOP 1 'a' AS kind FROM sale ORDER BY kind, (SELECT NULL) => a
		SELECT ROW_NUMBER() OVER (ORDER BY 1) FROM sale => error 5308
		SELECT STRING_AGG(name, ',') WITHIN GROUP (ORDER BY 'a') FROM customer => error 5309
		SELECT STRING_AGG(name, ',') WITHIN GROUP (ORDER BY id), STRING_AGG(id, ',') WITHIN GROUP (ORDER BY name) FROM customer => error 8711
		SELECT STRING_AGG(DISTINCT name, ',') FROM customer => error 102
		SELECT COUNT(*) FROM sale GROUP BY 1 => error 164
		SELECT (SELECT COUNT(*) FROM sale GROUP BY c.id) FROM customer c => error 164
		SELECT COUNT(*) FROM sale GROUP BY (SELECT sale.id) => error 144
		SELECT SUM((SELECT sale.id)) FROM sale => error 130
		SELECT (SELECT SUM(s.id + c.id) FROM sale s) FROM customer c => error 8124
		CREATE TABLE note (id int, a text, b ntext, c image, d xml)
		SELECT id FROM note ORDER BY a => error 306
		SELECT COUNT(*) FROM note GROUP BY b => error 306
		SELECT RANK() OVER (ORDER BY c) FROM note => error 306
		SELECT COUNT(*) OVER (PARTITION BY b) FROM note => error 306
		SELECT id FROM note ORDER BY d => error 305
		SELECT DISTINCT b FROM note => error 421
		SELECT b FROM note UNION SELECT b FROM note => error 5335`)
}

func TestOpenJSON(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT [key], value, type FROM OPENJSON('[null, "a\n,", 1.50, true, [1, 2], {"a": "]"}]') WHERE type <> 1 \
			=> 0|NULL|0; 2|1.50|2; 3|true|3; 4|[1, 2]|4; 5|{"a": "]"}|5
		SELECT j.n, c.name FROM OPENJSON(N'[[0,3],[1,1],[2,9]]') WITH (n int '$[0]', id int '$[1]') j JOIN customer c ON c.id = j.id \
			ORDER BY 1 => 0|Cy; 1|Ann
		SELECT * FROM OPENJSON(N'{"a":"long text","b":"AP8=","c":{"d":1}}') WITH (a varchar(4), b varbinary(9), c nvarchar(max) AS JSON, \
			A2 int '$.c.d', gone int) => long|0x00FF|{"d":1}|1|NULL
		SELECT * FROM OPENJSON('[1') => error 13609
		SELECT * FROM OPENJSON('[1]') WITH (a text '$') => error 13614
		SELECT * FROM OPENJSON('["x"]') WITH (a int '$') => error 245
		SELECT JSON_VALUE('{"a":[1,"b"]}', '$.a[1]'), ISJSON('1') => b|0
		ALTER DATABASE CURRENT SET COMPATIBILITY_LEVEL = 120
		SELECT * FROM OPENJSON('[1]') => error 208`)
}

func TestChanges(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		INSERT customer VALUES (4, N'Di'), (1, N'again') => error 2627
		INSERT customer (id) VALUES (5) => error 515
		INSERT sale VALUES (20, 9, 1) => error 547
		DELETE customer WHERE id = 1 => error 547
		SELECT COUNT(*) FROM customer => 3
		UPDATE sale SET id = id + 1; SELECT @@ROWCOUNT, MIN(id) FROM sale => 4|11
		UPDATE s SET total += 1 FROM sale s JOIN customer c ON c.id = s.customer WHERE c.name = 'ANN'; SELECT SUM(total) FROM sale => 15.50
		DELETE s OUTPUT deleted.id FROM sale AS s LEFT JOIN customer c ON c.id = s.customer WHERE c.id IS NULL => 14
		MERGE customer t USING (VALUES (1, N'Al'), (7, N'Ed')) s(id, name) ON t.id = s.id WHEN MATCHED THEN UPDATE SET name = s.name \
			WHEN NOT MATCHED THEN INSERT VALUES (id, name) WHEN NOT MATCHED BY SOURCE AND t.id = 3 THEN DELETE;
		SELECT * FROM customer ORDER BY id => 1|Al; 2|Bo; 7|Ed
		MERGE customer t USING (VALUES (1), (1)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET name = 'x'; => error 8672
		CREATE TABLE t (id int IDENTITY(5, 5) PRIMARY KEY, n int NOT NULL DEFAULT 3 CHECK (n > 0), twice AS n * 2, code char(1), \
			parent int REFERENCES customer ON DELETE CASCADE, v rowversion)
		CREATE UNIQUE INDEX code ON t (code) WHERE code IS NOT NULL
		INSERT t DEFAULT VALUES; INSERT t (n, code, parent) VALUES (DEFAULT, NULL, NULL), (4, 'a', 7); SELECT SCOPE_IDENTITY() => 15
		INSERT t (code) VALUES ('A') => error 2601
		INSERT t (n) VALUES (0) => error 547
		INSERT t (id) VALUES (1) => error 544
		UPDATE t SET twice = 1 => error 271
		SET IDENTITY_INSERT t ON; INSERT t (id) VALUES (1); SET IDENTITY_INSERT t OFF
		DELETE customer WHERE id = 7; SELECT id, twice FROM t ORDER BY id => 1|6; 5|6; 10|6
		TRUNCATE TABLE customer => error 4712
		TRUNCATE TABLE t; INSERT t (n) OUTPUT inserted.id VALUES (1) => 5
		SELECT id INTO #copy FROM customer; SELECT COUNT(*) FROM #copy => 2`)
}

func TestDefinitions(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		ALTER TABLE customer ADD tier int NOT NULL => error 4901
		ALTER TABLE customer ADD tier int NOT NULL CONSTRAINT df DEFAULT 2, note varchar(9) DEFAULT 'x'
		SELECT * FROM customer WHERE id = 1 => 1|Ann|2|NULL
		ALTER TABLE customer DROP COLUMN tier => error 5074
		ALTER TABLE customer DROP CONSTRAINT df, COLUMN tier
		ALTER TABLE customer ALTER COLUMN name nvarchar(2) => error 2628
		ALTER TABLE sale ALTER COLUMN total int
		EXEC sp_rename 'dbo.sale.total', 'amount', 'COLUMN'
		SELECT amount FROM sale WHERE id = 11 => 7
		BEGIN TRAN; ALTER TABLE sale ADD extra int; DELETE sale; DROP TABLE sale; CREATE TABLE other (a int); ROLLBACK
		SELECT *, OBJECT_ID('other') FROM sale WHERE customer = 2 => 12|2|1|NULL
		DROP TABLE customer => error 3726
		CREATE UNIQUE INDEX one_each ON sale (customer) => error 1505
		ALTER TABLE sale NOCHECK CONSTRAINT ALL; INSERT sale VALUES (99, 99, 1)
		ALTER TABLE sale WITH CHECK CHECK CONSTRAINT ALL => error 547
		DELETE sale WHERE id = 99; ALTER TABLE sale WITH CHECK CHECK CONSTRAINT ALL; SELECT is_not_trusted FROM sys.foreign_keys => false
		CREATE SCHEMA report
		CREATE FUNCTION report.twice(@n int) RETURNS int WITH SCHEMABINDING AS BEGIN IF @n < 0 RETURN 0; RETURN @n * 2 END
		CREATE FUNCTION report.loose(@n int) RETURNS int AS BEGIN RETURN (SELECT COUNT(*) FROM sale WHERE customer = @n) END
		CREATE VIEW report.v AS SELECT id, report.twice(id) AS t, report.loose(id) AS n FROM customer
		CREATE SYNONYM people FOR report.v
		SELECT * FROM people WHERE id = 1 => 1|2|2
		SELECT name, OBJECTPROPERTYEX(object_id, 'IsDeterministic') FROM sys.objects WHERE type = 'FN' ORDER BY name => loose|0; twice|1
		SELECT referenced_entity_name FROM sys.sql_expression_dependencies WHERE referencing_id = OBJECT_ID('report.v') ORDER BY 1 \
			=> customer; loose; twice
		SELECT c.name, c.column_id, t.name, c.max_length FROM sys.columns c JOIN sys.types t ON t.user_type_id = c.user_type_id \
			WHERE c.object_id = OBJECT_ID('[dbo].[customer]') ORDER BY 2 => id|1|int|4; name|2|nvarchar|40; note|4|varchar|9
		SELECT i.is_primary_key, COL_NAME(k.object_id, k.column_id) FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = \
			i.object_id AND k.index_id = i.index_id WHERE i.object_id = OBJECT_ID('sale') ORDER BY i.index_id => true|id; false|customer
		SELECT is_hidden, name, system_type_name, is_nullable, source_table \
			FROM sys.dm_exec_describe_first_result_set(N'SELECT c.name AS n, s.id, 1.5 * s.amount AS x FROM customer c \
			LEFT JOIN sale s ON s.customer = c.id', NULL, 1) \
			=> false|n|nvarchar(20)|false|customer; false|id|int|true|sale; false|x|numeric(13,1)|true|NULL; true|id|int|false|customer
		SELECT TOP 1 error_number FROM sys.dm_exec_describe_first_result_set(N'SELECT nope FROM sale', NULL, 0) ORDER BY column_ordinal => 207`)
}

func TestControlFlow(t *testing.T) {
	_, c := newClient(t)
	c.script(`
		CREATE TABLE t (id int PRIMARY KEY)
		DECLARE @i int = 0; WHILE 1 = 1 BEGIN SET @i += 1; IF @i > 3 BREAK; ELSE INSERT t VALUES (@i) END; SELECT COUNT(*) FROM t => 3
		BEGIN TRY INSERT t VALUES (1); SELECT 'no' END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH => 2627
		THROW 50001, 'stop', 1; INSERT t VALUES (9) => error 50001
		EXEC sp_executesql N'SELECT @a + 1', N'@a int', @a = 4 => 5
		EXEC ('SELECT MAX(id) FROM t') => 3
		CREATE PROCEDURE p @n int, @out int OUTPUT AS SET @out = @n + 1; RETURN 7
		DECLARE @o int, @r int; EXEC @r = p 1, @o OUTPUT; SELECT @o, @r => 2|7`)
}
