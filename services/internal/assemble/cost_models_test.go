package assemble_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A construct is a model that shows one kind of SQL, on the tables of a shop.
type construct struct {
	name string
	// key lists the labels of the root key. It is id if empty.
	key string
	// sql is the root's statement, unless postgres or sqlite has one for that database.
	sql, postgres, sqlite string
	children              []model.Level
	// scansInSQLite is set where no index of SQLite can serve. The warning has to say so.
	scansInSQLite bool
}

func (c construct) statement(d query.Dialect) string {
	if d == query.Postgres {
		return cmp.Or(c.postgres, c.sql)
	}
	return cmp.Or(c.sqlite, c.sql)
}

func (c construct) scans(d query.Dialect) bool { return c.scansInSQLite && d == query.SQLite }

func (c construct) entity(d query.Dialect) *model.Entity {
	root := model.Level{Query: c.statement(d), Key: strings.Fields(cmp.Or(c.key, "id")), Children: c.children}
	return &model.Entity{Name: "measured", Model: model.Model{Root: root}}
}

// constructsOf lists the constructs that a database has.
func constructsOf(d query.Dialect) []construct {
	return slices.DeleteFunc(slices.Clone(constructs), func(c construct) bool { return c.statement(d) == "" })
}

// Models that need the same indexes stand together, so that few indexes are built twice.
var constructs = []construct{
	{name: "join", sql: `SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id`},
	{name: "count and sum", sql: `
		SELECT c.id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) AS n,
			(SELECT sum(o.total) FROM orders o WHERE o.customer_id = c.id) AS spent
		FROM customers c`},
	{name: "EXISTS as a value", sql: `
		SELECT c.id, EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND o.status = 'open') AS waiting FROM customers c`},
	{name: "IN a subquery", sql: `SELECT c.id, c.name FROM customers c WHERE c.id IN (SELECT customer_id FROM orders WHERE status = 'open')`},
	{name: "IN as a value", sql: `SELECT c.id, c.id IN (SELECT customer_id FROM orders WHERE status = 'open') AS waiting FROM customers c`},
	{name: "NOT IN", sql: `SELECT c.id, c.name FROM customers c WHERE c.id NOT IN (SELECT customer_id FROM orders WHERE status = 'lost')`},
	{name: "RIGHT JOIN", sql: `SELECT c.id, o.total FROM orders o RIGHT JOIN customers c ON o.customer_id = c.id AND o.id % 4 = 0`},
	{name: "nested join", sql: `
		SELECT c.id, p.name FROM customers c LEFT JOIN (orders o JOIN products p ON p.id = o.id) ON o.customer_id = c.id AND o.id % 4 = 0`},
	{name: "optional view", sql: `SELECT l.id, n.name FROM lines l LEFT JOIN named_orders n ON n.id = l.id`},
	{name: "two windows", sql: `
		SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY total) AS place, count(*) OVER (PARTITION BY payer_id) AS paid FROM orders`},
	{name: "grouped join", sql: `
		SELECT c.id, s.items FROM customers c LEFT JOIN (
			SELECT o.customer_id, sum(l.quantity) AS items FROM lines l JOIN orders o ON o.id = l.order_id
			WHERE o.status = 'open' GROUP BY o.customer_id) s ON s.customer_id = c.id`},
	{name: "grouped child", sql: `SELECT id, name FROM customers`, children: []model.Level{{
		Name: "states", Query: `SELECT customer_id, status, count(*) AS n FROM orders GROUP BY customer_id, status`,
		ParentLink: []model.Link{{ChildColumn: "customer_id", ParentColumn: "id"}},
	}}},
	{name: "materialized CTE", sql: `
		WITH open AS MATERIALIZED (SELECT customer_id, total FROM orders WHERE id % 4 = 0)
		SELECT c.id, open.total FROM customers c JOIN open ON open.customer_id = c.id`},
	{name: "ARRAY", postgres: `
		SELECT c.id, ARRAY(SELECT o.total FROM orders o WHERE o.customer_id = c.id ORDER BY o.id) AS totals FROM customers c`},
	{
		name: "JSON aggregate",
		postgres: `SELECT c.id, (SELECT json_agg(json_build_object('total', o.total) ORDER BY o.id) FROM orders o
			WHERE o.customer_id = c.id) AS orders FROM customers c`,
		sqlite: `SELECT c.id, (SELECT json_group_array(json_object('total', o.total) ORDER BY o.id) FROM orders o
			WHERE o.customer_id = c.id) AS orders FROM customers c`,
	},
	{name: "latest by LATERAL", postgres: `
		SELECT c.id, l.total FROM customers c
		LEFT JOIN LATERAL (SELECT o.total FROM orders o WHERE o.customer_id = c.id ORDER BY o.placed DESC LIMIT 1) l ON true`},
	{name: "latest by a subquery", sql: `
		SELECT c.id, (SELECT o.total FROM orders o WHERE o.customer_id = c.id ORDER BY o.placed DESC LIMIT 1) AS latest FROM customers c`},
	{name: "latest by its id", sql: `
		SELECT c.id, o.total FROM customers c
		LEFT JOIN orders o ON o.id = (SELECT x.id FROM orders x WHERE x.customer_id = c.id ORDER BY x.id DESC LIMIT 1)`},
	{name: "latest by DISTINCT ON", postgres: `
		SELECT c.id, l.total FROM customers c
		LEFT JOIN (SELECT DISTINCT ON (customer_id) customer_id, total FROM orders ORDER BY customer_id, placed DESC) l
			ON l.customer_id = c.id`},
	{name: "latest by ROW_NUMBER", sql: `
		SELECT c.id, l.total FROM customers c
		LEFT JOIN (SELECT customer_id, total, row_number() OVER (PARTITION BY customer_id ORDER BY placed DESC) AS n FROM orders) l
			ON l.customer_id = c.id AND l.n = 1`},
	{name: "latest by max joined back", sql: `
		SELECT c.id, o.total FROM customers c
		JOIN (SELECT customer_id, max(placed) AS placed FROM orders GROUP BY customer_id) m ON m.customer_id = c.id
		JOIN orders o ON o.customer_id = m.customer_id AND o.placed = m.placed`},
	{name: "grouped table one hop away", sql: `
		SELECT c.id, s.spent FROM customers c
		LEFT JOIN (SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id) s ON s.customer_id = c.id`},
	{name: "grouped table two hops away", sql: `
		SELECT l.id, s.spent FROM lines l JOIN orders o ON o.id = l.order_id
		LEFT JOIN (SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id) s ON s.customer_id = o.customer_id`},
	{name: "view", sql: `SELECT id, name, total FROM named_orders`},
	{name: "grouped view on a view", sql: `SELECT c.id, s.spent FROM customers c LEFT JOIN spending s ON s.customer_id = c.id`},
	{name: "GROUP BY", key: "customer_id", sql: `SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id`},
	{name: "GROUP BY over a join", sql: `
		SELECT c.id, c.name, sum(l.quantity) AS items FROM customers c
		LEFT JOIN orders o ON o.customer_id = c.id LEFT JOIN lines l ON l.order_id = o.id GROUP BY c.id, c.name`},
	{name: "DISTINCT", key: "customer_id status", sql: `SELECT DISTINCT customer_id, status FROM orders`},
	{name: "window over another column", sql: `
		SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY total) AS place FROM orders`},
	{name: "child with a limit", sql: `SELECT id, name FROM customers`, children: []model.Level{{
		Name: "latest", Query: `SELECT id, customer_id, total FROM orders ORDER BY placed DESC`, Limit: 2,
		ParentLink: []model.Link{{ChildColumn: "customer_id", ParentColumn: "id"}},
	}}},
	{name: "CTE named twice", sql: `
		WITH spent AS (SELECT customer_id, sum(total) AS total FROM orders GROUP BY customer_id)
		SELECT o.id, buyer.total AS by_buyer, payer.total AS by_payer FROM orders o
		JOIN spent buyer ON buyer.customer_id = o.customer_id LEFT JOIN spent payer ON payer.customer_id = o.payer_id`},
	{name: "join by OR", sql: `
		SELECT c.id, count(o.id) AS n FROM customers c LEFT JOIN orders o ON o.customer_id = c.id OR o.payer_id = c.id GROUP BY c.id`},
	{name: "NOT IN with NULL allowed", sql: `SELECT id FROM customers WHERE id NOT IN (SELECT payer_id FROM orders WHERE status = 'lost')`},
	{name: "join by IN", sql: `
		SELECT c.id, count(o.id) AS n FROM customers c LEFT JOIN orders o ON c.id IN (o.customer_id, o.payer_id) GROUP BY c.id`},
	{name: "UNION", sql: `SELECT customer_id AS id FROM orders UNION SELECT payer_id FROM orders`},
	{name: "EXCEPT", sql: `SELECT id FROM customers EXCEPT SELECT payer_id FROM orders WHERE status = 'lost'`},
	{name: "INTERSECT", sql: `SELECT id FROM customers INTERSECT SELECT payer_id FROM orders`},
	{name: "UNION ALL", key: "kind id", sql: `
		SELECT 'customer' AS kind, id, name FROM customers UNION ALL SELECT 'product', id, name FROM products`},
	{name: "FULL JOIN", sql: `
		SELECT coalesce(c.id, p.id) AS id, c.name AS customer, p.name AS product FROM customers c FULL JOIN products p ON p.id = c.id`},
	{name: "join to the many side", sql: `
		SELECT o.id, l.quantity FROM orders o LEFT JOIN lines l ON l.order_id = o.id AND l.quantity = 1`},
	{name: "GROUP BY an expression", key: "week", sql: `SELECT placed / 7 AS week, sum(total) AS sales FROM orders GROUP BY placed / 7`},
	{name: "GROUP BY two tables", key: "customer_id product_id", sql: `
		SELECT o.customer_id, l.product_id, sum(l.quantity) AS items FROM orders o JOIN lines l ON l.order_id = o.id
		GROUP BY o.customer_id, l.product_id`},
	{name: "join by an expression", sql: `SELECT o.id, c.name FROM orders o JOIN customers c ON lower(c.email) = lower(o.email)`},
	{name: "join to an expression", sql: `SELECT o.id, c.email FROM orders o JOIN customers c ON c.name = 'customer ' || o.customer_id`},
	{name: "join from an expression", sql: `
		SELECT c.id, count(o.id) AS n FROM customers c LEFT JOIN orders o ON c.id = coalesce(o.payer_id, o.customer_id) GROUP BY c.id`},
	{name: "grouped by an expression and joined", sql: `
		SELECT c.id, s.n FROM customers c LEFT JOIN (
			SELECT coalesce(payer_id, customer_id) AS payer, count(*) AS n FROM orders GROUP BY 1) s ON s.payer = c.id`},
	{name: "join by a key and a range", sql: `
		SELECT l.id, p.amount FROM lines l JOIN orders o ON o.id = l.order_id
		LEFT JOIN prices p ON p.product_id = l.product_id AND o.placed BETWEEN p.first_day AND p.last_day`},
	{name: "join by a range", sql: `
		SELECT o.id, p.amount FROM orders o JOIN prices p ON o.placed BETWEEN p.first_day AND p.last_day`},
	{name: "join by two bounds", sql: `
		SELECT o.id, p.amount FROM orders o LEFT JOIN prices p ON p.first_day <= o.placed AND p.last_day >= o.placed`},
	{name: "join by a date", postgres: `
		SELECT c.id, count(o.id) AS n FROM customers c LEFT JOIN orders o ON o.shipped::date = c.born GROUP BY c.id`},
	{name: "grouped by a date and joined", postgres: `
		SELECT c.id, s.n FROM customers c
		LEFT JOIN (SELECT shipped::date AS day, count(*) AS n FROM orders GROUP BY 1) s ON s.day = c.born`},
	{name: "key from a date", key: "day", postgres: `SELECT date(shipped) AS day, sum(total) AS sales FROM orders GROUP BY 1`},
	{name: "key from date_trunc", key: "week", postgres: `
		SELECT date_trunc('week', shipped) AS week, sum(total) AS sales FROM orders GROUP BY 1`},
	{name: "jsonb elements", postgres: `
		SELECT o.id, (SELECT max(p.id) FROM jsonb_array_elements_text(o.tags) AS t (name) JOIN products p ON p.name = t.name) AS tag
		FROM orders o`},
	{name: "jsonb elements backwards", postgres: `
		SELECT p.id, (SELECT count(*) FROM orders o WHERE p.name IN (SELECT jsonb_array_elements_text(o.tags))) AS n FROM products p`},
	{name: "jsonb in a grouped table", postgres: `
		SELECT p.id, s.n FROM products p
		LEFT JOIN (SELECT tag, count(*) AS n FROM orders, jsonb_array_elements_text(tags) AS tag GROUP BY tag) s ON s.tag = p.name`},
	{name: "field of jsonb elements", postgres: `
		SELECT p.id, (SELECT count(*) FROM orders o, jsonb_array_elements(o.items) AS item WHERE item ->> 'id' = p.id::text) AS n
		FROM products p`},
	{name: "rowid", sqlite: `SELECT o.rowid AS id, c.name FROM orders o JOIN customers c ON c.rowid = o.customer_id WHERE c.name <> ""`},
	{name: "union key of two affinities", key: "kind code", sqlite: `
		SELECT 'customer' AS kind, id AS code FROM customers UNION ALL SELECT 'product', name FROM products`},
	{
		name: "unnest", scansInSQLite: true,
		postgres: `SELECT o.id, (SELECT max(p.name) FROM unnest(o.gifts) AS g (id) JOIN products p ON p.id = g.id) AS gift FROM orders o`,
		sqlite:   `SELECT o.id, (SELECT max(p.name) FROM json_each(o.gifts) g JOIN products p ON p.id = g.value) AS gift FROM orders o`,
	},
	{name: "= ANY", postgres: `SELECT o.id, (SELECT max(p.name) FROM products p WHERE p.id = ANY (o.gifts)) AS gift FROM orders o`},
	{name: "= ANY backwards", postgres: `SELECT p.id, (SELECT count(*) FROM orders o WHERE p.id = ANY (o.gifts)) AS n FROM products p`},
	{name: "= ANY in a join", postgres: `
		SELECT p.id, count(o.id) AS n FROM products p LEFT JOIN orders o ON p.id = ANY (o.gifts) GROUP BY p.id`},
	{name: "unnest backwards", postgres: `
		SELECT p.id, (SELECT count(*) FROM orders o, unnest(o.gifts) AS g (id) WHERE g.id = p.id) AS n FROM products p`},
	{name: "unnest in a grouped table", postgres: `
		SELECT p.id, s.n FROM products p
		LEFT JOIN (SELECT gift, count(*) AS n FROM orders, unnest(gifts) AS gift GROUP BY gift) s ON s.gift = p.id`},
	{name: "key from an array", key: "gift", postgres: `SELECT gift, count(*) AS n FROM orders, unnest(gifts) AS gift GROUP BY gift`},
	{
		name:     "unnest alone",
		postgres: `SELECT o.id, sum(g.id) AS gifts FROM orders o, unnest(o.gifts) AS g (id) GROUP BY o.id`,
		sqlite:   `SELECT o.id, sum(g.value) AS gifts FROM orders o, json_each(o.gifts) g GROUP BY o.id`,
	},
	{name: "breadcrumbs", sql: `
		WITH RECURSIVE tree AS (
			SELECT id, name AS path FROM categories WHERE parent_id IS NULL
			UNION ALL SELECT c.id, t.path || '/' || c.name FROM categories c JOIN tree t ON t.id = c.parent_id)
		SELECT id, path FROM tree`},
	{name: "breadcrumbs one hop away", sql: `
		WITH RECURSIVE tree AS (
			SELECT id, name AS path FROM categories WHERE parent_id IS NULL
			UNION ALL SELECT c.id, t.path || '/' || c.name FROM categories c JOIN tree t ON t.id = c.parent_id)
		SELECT p.id, t.path FROM products p JOIN tree t ON t.id = p.category_id`},
	{name: "descendants", sql: `
		WITH RECURSIVE below AS (
			SELECT id AS top, id FROM categories UNION ALL SELECT b.top, c.id FROM below b JOIN categories c ON c.parent_id = b.id)
		SELECT top AS id, count(*) AS n FROM below GROUP BY top`},
	{name: "correlated recursion", sql: `
		SELECT p.id, (
			WITH RECURSIVE above AS (
				SELECT c.id, c.parent_id FROM categories c WHERE c.id = p.category_id
				UNION ALL SELECT c.id, c.parent_id FROM above a JOIN categories c ON c.id = a.parent_id)
			SELECT count(*) FROM above) AS depth
		FROM products p`},
	{
		name:     "clock",
		postgres: `SELECT id, total FROM orders WHERE expires > now()`,
		sqlite:   `SELECT id, total FROM orders WHERE expires > datetime('now')`,
	},
}
