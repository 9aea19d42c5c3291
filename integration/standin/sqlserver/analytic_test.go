package sqlserver_test

import "testing"

func TestRecursion(t *testing.T) {
	_, c := newClient(t)
	const counting = "WITH r (n) AS (SELECT 1 UNION ALL "
	c.script(`
		CREATE TABLE part (id int PRIMARY KEY, parent int, name varchar(9))
		INSERT part VALUES (1, NULL, 'a'), (2, 1, 'b'), (3, 1, 'c'), (4, 2, 'd'), (5, NULL, 'e')
		CREATE VIEW tree AS WITH r AS (SELECT id, CAST(name AS varchar(99)) AS path FROM part WHERE parent IS NULL UNION ALL \
			SELECT p.id, CAST(r.path + '/' + p.name AS varchar(99)) FROM part p JOIN r ON r.id = p.parent) SELECT * FROM r
		SELECT path FROM tree ORDER BY id => a; a/b; a/c; a/b/d; e
		SELECT p.id, (SELECT path FROM tree WHERE id = p.parent) FROM part p WHERE p.id > 2 ORDER BY 1 => 3|a; 4|a/b; 5|NULL
		WITH r AS (SELECT id, name FROM part UNION ALL SELECT p.id, r.name + p.name FROM part p JOIN r ON r.id = p.parent) \
			SELECT * FROM r => error 240
		WITH r AS (SELECT id, CAST(0 AS bigint) AS n FROM part WHERE id = 1 UNION ALL \
			SELECT p.id, ROW_NUMBER() OVER (ORDER BY p.id) FROM part p JOIN r ON r.id = p.parent) SELECT n FROM r ORDER BY id => 0; 1; 2; 1
		WITH r (n) AS (SELECT n FROM r UNION ALL SELECT n FROM r) SELECT n FROM r => error 246
		WITH r (n) AS (SELECT 1 UNION SELECT n FROM r) SELECT n FROM r => error 252`)
	for _, test := range []struct{ step, option, want string }{
		{"SELECT n + 1 FROM r WHERE n < 101", "", "101"},
		{"SELECT n + 1 FROM r WHERE n < 102", "", "error 530"},
		{"SELECT n + 1 FROM r WHERE n < 500", "OPTION (MAXRECURSION 0)", "500"},
		{"SELECT n + 1 FROM r WHERE n < 4", "OPTION (MAXRECURSION 2)", "error 530"},
		{"SELECT n + 1 FROM r WHERE n < 4", "OPTION (MAXRECURSION 32768)", "error 310"},
		{"SELECT n + 1 FROM (SELECT n FROM r) q WHERE n < 9", "", "9"},
		{"SELECT n + 1 FROM r WHERE n < 3 UNION ALL SELECT n + 2 FROM r WHERE n < 3", "", "5"},
		{"SELECT n + 1 FROM r WHERE EXISTS (SELECT * FROM part WHERE id = n)", "", "6"},
		{"SELECT n + 1.0 FROM r", "", "error 240"},
		{"SELECT n, n FROM r", "", "error 205"},
		{"SELECT n FROM r UNION ALL SELECT 2", "", "error 247"},
		{"SELECT a.n FROM r a, r b", "", "error 253"},
		{"SELECT DISTINCT n FROM r", "", "error 460"},
		{"SELECT (SELECT TOP 1 id FROM part) FROM r", "", "error 461"},
		{"SELECT n FROM r LEFT JOIN part ON id = n", "", "error 462"},
		{"SELECT id FROM part WHERE id IN (SELECT n FROM r)", "", "error 465"},
		{"SELECT (SELECT MAX(id) FROM part) FROM r", "", "error 467"},
		{"SELECT n FROM r GROUP BY n", "", "error 467"},
		{"SELECT n FROM r WITH (NOLOCK)", "", "error 4150"},
	} {
		c.want(counting+test.step+") SELECT COUNT(*) FROM r "+test.option, test.want)
	}
}

func TestWindows(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT LAG(id) OVER (ORDER BY id), LEAD(id, 2, -1) OVER (ORDER BY id), NTILE(3) OVER (ORDER BY id) FROM sale ORDER BY id \
			=> NULL|12|1; 10|13|1; 11|-1|2; 12|-1|3
		SELECT FIRST_VALUE(id) OVER (PARTITION BY customer ORDER BY total DESC), LAST_VALUE(id) OVER (ORDER BY id), \
			LAST_VALUE(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM sale ORDER BY id \
			=> 11|10|13; 11|11|13; 12|12|13; 13|13|13
		SELECT SUM(id) OVER (ORDER BY id ROWS 1 PRECEDING), COUNT(*) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING), \
			COUNT(*) OVER (ORDER BY customer RANGE CURRENT ROW), RANK() OVER (ORDER BY customer), DENSE_RANK() OVER (ORDER BY customer) \
			FROM sale ORDER BY id => 10|2|2|2|2; 21|1|2|2|2; 23|0|1|4|3; 25|0|1|1|1
		SELECT LAG(SUM(total)) OVER (ORDER BY customer) FROM sale GROUP BY customer ORDER BY customer => NULL; NULL; 12.50
		SELECT SUM(id) OVER (ORDER BY id RANGE 1 PRECEDING) FROM sale => error 4194
		SELECT SUM(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 1 PRECEDING) FROM sale => error 4193
		SELECT LAG(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM sale => error 10752
		SELECT LAG(id) OVER (PARTITION BY customer) FROM sale => error 4112
		SELECT LAG(id) FROM sale => error 10753
		SELECT STRING_AGG(name, ',') OVER () FROM customer => error 4113`)
}

func TestGroupingSets(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT customer, GROUPING(customer), COUNT(*), MAX(customer) FROM sale GROUP BY ROLLUP (customer) ORDER BY 2, 1 \
			=> NULL|0|1|NULL; 1|0|2|1; 2|0|1|2; NULL|1|4|2
		SELECT customer, id % 2, COUNT(*) FROM sale WHERE customer = 1 GROUP BY customer, id % 2 WITH ROLLUP ORDER BY 1, 2 \
			=> NULL|NULL|2; 1|NULL|2; 1|0|1; 1|1|1
		SELECT n FROM (SELECT customer, COUNT(*) AS n FROM sale GROUP BY ROLLUP (customer)) q WHERE customer = 1 => 2
		SELECT COUNT(*) FROM (SELECT 1 AS n FROM sale GROUP BY CUBE (customer, id)) q => 12
		SELECT COUNT(*) FROM (SELECT 1 AS n FROM sale GROUP BY GROUPING SETS ((customer, id), customer, ())) q => 8
		SELECT COUNT(*) FROM sale WHERE id = 0 GROUP BY ROLLUP (customer)
		SELECT GROUPING(id) FROM sale GROUP BY ROLLUP (customer) => error 8161`)
}

func TestPivot(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT * FROM (SELECT customer, total FROM sale) s PIVOT (SUM(total) FOR customer IN ([1], [2], [3])) p => 12.50|1.00|NULL
		SELECT * FROM sale PIVOT (COUNT(total) FOR customer IN ([1], [2])) AS p ORDER BY id => 10|1|0; 11|1|0; 12|0|1; 13|0|0
		SELECT c.name, p.ann FROM customer PIVOT (MAX(id) FOR name IN (ann)) p JOIN customer c ON c.id = p.ann => Ann|1
		SELECT sale.id FROM sale PIVOT (COUNT(total) FOR customer IN ([1])) p => error 4104
		SELECT * FROM sale PIVOT (COUNT(*) FOR customer IN ([1])) p => error 102
		SELECT * FROM sale PIVOT (SUM(total) FOR customer IN (1)) p => error 102
		SELECT * FROM sale PIVOT (SUM(total) FOR customer IN (one)) p => error 8114
		SELECT * FROM sale PIVOT (SUM(total) FOR customer IN ([1], [1])) p => error 8156
		SELECT * FROM sale PIVOT (SUM(total) FOR customer IN (id)) p => error 265
		SELECT * FROM (SELECT * FROM sale WHERE id > 11) s UNPIVOT (n FOR what IN (id, customer)) u ORDER BY n \
			=> 1.00|2|customer; 1.00|12|id; NULL|13|id
		SELECT * FROM sale UNPIVOT (n FOR what IN (id, total)) u => error 8167
		SELECT * FROM sale UNPIVOT (n FOR what IN (id, ID)) u => error 277`)
}

func TestTopAndQuantifiers(t *testing.T) {
	_, c := newClient(t)
	c.script(shop + `
		SELECT TOP 30 PERCENT id FROM sale ORDER BY id DESC => 13; 12
		SELECT COUNT(*) FROM (SELECT TOP 2 WITH TIES id FROM sale ORDER BY customer) q => 3
		SELECT TOP 1 WITH TIES id FROM sale => error 1062
		SELECT COUNT(*) FROM (SELECT TOP 100 PERCENT id FROM sale ORDER BY total) q => 4
		SELECT id FROM customer WHERE id > ANY (SELECT customer FROM sale) ORDER BY id => 2; 3
		SELECT id FROM customer WHERE id > ALL (SELECT customer FROM sale)
		SELECT id FROM customer c WHERE 2 < ALL (SELECT total FROM sale WHERE customer = c.id) ORDER BY id => 1; 3`)
}
