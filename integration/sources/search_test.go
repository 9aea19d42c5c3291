package sources_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func rootOnly(name, query string) *rig.Entity {
	return &rig.Entity{Name: name, Prefix: "DOC", Root: rig.Level{Query: query, Key: []string{"id"}}}
}

// followEach makes each change and compares after it, so that no change makes up for a root that another missed. Every change must
// alter a document, and none may need a refresh.
func followEach(t *testing.T, p *rig.Pipeline, changes ...string) {
	t.Helper()
	p.Apply()
	p.Converge()
	documents := func() (all []map[string]rig.Stored) {
		for _, e := range p.Entities {
			all = append(all, p.Read(e))
		}
		return all
	}
	for _, change := range changes {
		t.Log(change)
		before := documents()
		p.Source.Exec(change)
		p.Converge()
		if reflect.DeepEqual(before, documents()) {
			t.Errorf("no document was altered by %s", change)
		}
	}
	if notified := p.Notified("DATA_MODEL_SEARCH_FAILED"); len(notified) > 0 {
		t.Errorf("a search failed: %+v", notified)
	}
}

// onEachSource runs a test on a database of each kind that logs old values.
func onEachSource(t *testing.T, statements []string, test func(*testing.T, *rig.Source)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *rig.Source{"sqlite": rig.SQLite, "postgres": rig.Postgres, "cdc": rig.SQLServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := open(t)
			source.Exec(statements...)
			test(t, source)
		})
	}
}

func TestJoinsByAnyConditionAreFollowed(t *testing.T) {
	onEachSource(t, []string{
		"CREATE TABLE sale (id int PRIMARY KEY, email varchar(30), sold date, region varchar(10), seller int, helper int)",
		"CREATE TABLE member (id int PRIMARY KEY, email varchar(30), name varchar(30))",
		"CREATE TABLE season (id int PRIMARY KEY, opens date, closes date, name varchar(30))",
		"CREATE TABLE tax (id int PRIMARY KEY, region varchar(10), rate int)",
		`INSERT INTO sale VALUES (1, 'ADA@x', '2024-01-15', 'eu', 1, 2), (2, 'bo@X', '2024-02-15', NULL, 2, NULL),
			(3, NULL, '2024-03-15', 'us', NULL, 3), (4, 'cy@x', NULL, NULL, 9, 9)`,
		"INSERT INTO member VALUES (1, 'ada@X', 'Ada'), (2, 'Bo@x', 'Bo'), (3, NULL, 'Cy')",
		"INSERT INTO season VALUES (1, '2024-01-01', '2024-02-01', 'winter'), (2, '2024-03-01', NULL, 'spring')",
		"INSERT INTO tax VALUES (1, 'eu', 20), (2, NULL, 5)",
	}, func(t *testing.T, source *rig.Source) {
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t),
			rootOnly("by_lower", "SELECT s.id, m.name FROM sale s JOIN member m ON lower(m.email) = lower(s.email)"),
			rootOnly("by_range", `SELECT s.id, e.name FROM sale s
				LEFT JOIN season e ON s.sold >= e.opens AND (s.sold < e.closes OR e.closes IS NULL)`),
			rootOnly("by_or", `SELECT s.id, max(m.name) AS name, count(*) AS people FROM sale s
				JOIN member m ON m.id = s.seller OR m.id = s.helper GROUP BY s.id`),
			rootOnly("by_coalesce", "SELECT s.id, t.rate FROM sale s JOIN tax t ON coalesce(t.region, '') = coalesce(s.region, '')"))
		followEach(t, p,
			"UPDATE member SET name = 'Zed' WHERE id = 2",
			"UPDATE member SET email = 'CY@X' WHERE id = 1",
			"UPDATE member SET id = 9 WHERE id = 3",
			"DELETE FROM member WHERE id = 2",
			"UPDATE season SET name = 'thaw' WHERE id = 2",
			"UPDATE season SET opens = '2024-02-01', closes = '2024-03-01' WHERE id = 2",
			"INSERT INTO season VALUES (3, '2024-03-01', NULL, 'summer')",
			"UPDATE tax SET rate = 6 WHERE id = 2",
			"UPDATE tax SET region = 'us' WHERE id = 2",
			"UPDATE tax SET region = NULL WHERE id = 1",
			"DELETE FROM tax WHERE id = 1")
	})
}

func TestJoinsByArraysAreFollowedBothWays(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Exec("CREATE TABLE tag (id int PRIMARY KEY, name text)",
		"CREATE TABLE post (id int PRIMARY KEY, title text, tags int[], mentions jsonb)",
		"INSERT INTO tag VALUES (1, 'go'), (2, 'sql'), (3, 'css')",
		`INSERT INTO post VALUES (1, 'a', '{1,2}', '["go"]'), (2, 'b', '[0:1]={2,NULL}', '[]'), (3, 'c', NULL, NULL)`)
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t),
		rootOnly("posts",
			"SELECT p.id, (SELECT string_agg(t.name, ',' ORDER BY t.id) FROM tag t WHERE t.id = ANY(p.tags)) AS tags FROM post p"),
		rootOnly("tags", `SELECT t.id, string_agg(p.title, ',' ORDER BY p.id) AS titles
			FROM tag t JOIN post p ON t.id = ANY(p.tags) GROUP BY t.id`),
		rootOnly("unnested", `SELECT u.id, count(*) AS posts FROM post p CROSS JOIN LATERAL unnest(p.tags) AS u(id)
			WHERE u.id > 0 GROUP BY u.id`),
		rootOnly("mentioned", "SELECT t.id, (SELECT count(*) FROM post p WHERE p.mentions @> to_jsonb(t.name)) AS posts FROM tag t"))
	followEach(t, p,
		"UPDATE tag SET name = 'SQL' WHERE id = 2",
		"UPDATE post SET title = 'z' WHERE id = 2",
		"UPDATE post SET tags = '{3}' WHERE id = 1",
		`UPDATE post SET tags = '{1,4}', mentions = '["css", "SQL"]' WHERE id = 3`,
		"INSERT INTO tag VALUES (4, 'new')",
		"DELETE FROM post WHERE id = 3",
		"DELETE FROM tag WHERE id = 3")
}

func TestAJoinByAListInALargeColumnIsFollowedUnderCDC(t *testing.T) {
	t.Parallel()
	source := rig.SQLServer(t)
	source.Exec("CREATE TABLE tag (id int PRIMARY KEY)", "CREATE TABLE post (id int PRIMARY KEY, likes int, tags nvarchar(max))",
		"INSERT tag VALUES (1), (2), (3)", "INSERT post VALUES (1, 1, '[1,2]'), (2, 2, '[2]'), (3, 4, NULL)")
	e := rootOnly("tags", `SELECT t.id, SUM(p.likes) AS likes
		FROM post p CROSS APPLY OPENJSON(p.tags) WITH (id int '$') j JOIN tag t ON t.id = j.id GROUP BY t.id`)
	followEach(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), e),
		"UPDATE post SET likes = 8 WHERE id = 1",
		"UPDATE post SET tags = '[3]' WHERE id = 1",
		"UPDATE post SET tags = '[1]' WHERE id = 3",
		"DELETE post WHERE id = 2")
}

func TestACastThatFailsOutsideTheFilterRefreshesEveryDocument(t *testing.T) {
	onEachSource(t, []string{
		"CREATE TABLE item (id int PRIMARY KEY)",
		"CREATE TABLE note (id int PRIMARY KEY, kind varchar(10), subject varchar(20))",
		"INSERT INTO item VALUES (1), (2), (3)",
		"INSERT INTO note VALUES (1, 'item', '1'), (2, 'item', '2'), (3, 'page', 'about us')",
	}, func(t *testing.T, source *rig.Source) {
		// A cast never fails in SQLite, but reading JSON does.
		number := "CAST(n.subject AS int)"
		if source.Type == rig.TypeSQLite {
			number = "json_extract(n.subject, '$')"
		}
		e := rootOnly("noted", fmt.Sprintf("SELECT i.id, n.id AS note FROM item i JOIN note n ON n.kind = 'item' AND i.id = %s", number))
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), e)
		p.Apply()
		p.Converge()
		for _, change := range []string{
			"UPDATE note SET kind = 'page', subject = 'home' WHERE id = 1",
			"UPDATE note SET kind = 'item', subject = '3' WHERE id = 3",
		} {
			source.Exec(change)
			p.Converge()
		}
		notified := p.Notified("DATA_MODEL_SEARCH_FAILED")
		if text := fmt.Sprint(notified); len(notified) != 1 || strings.Contains(text, "home") || strings.Contains(text, "about us") {
			t.Errorf("the notifications are %+v", notified)
		}
	})
}

func TestARecursiveQueryIsFollowedThroughACycle(t *testing.T) {
	onEachSource(t, []string{
		"CREATE TABLE part (id int PRIMARY KEY, parent int, weight int)",
		"INSERT INTO part VALUES (1, NULL, 1), (2, 1, 2), (3, 2, 4), (4, 3, 8), (5, 6, 16), (6, 7, 32), (7, 5, 64), (8, 7, 128)",
	}, func(t *testing.T, source *rig.Source) {
		with := "WITH RECURSIVE"
		if source.SQLServer != nil {
			with = "WITH"
		}
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t),
			// The depth ends this query. A search ignores that filter, so it has to notice the cycle itself.
			rootOnly("totals", with+` below (id, part, weight, depth) AS (
					SELECT id, id, weight, 0 FROM part
					UNION ALL
					SELECT b.id, p.id, p.weight, b.depth + 1 FROM below b JOIN part p ON p.parent = b.part WHERE b.depth < 5)
				SELECT id, sum(weight) AS weight FROM below GROUP BY id`),
			rootOnly("depths", with+` tree (id, depth) AS (
					SELECT id, 0 FROM part WHERE parent IS NULL
					UNION ALL
					SELECT p.id, t.depth + 1 FROM part p JOIN tree t ON t.id = p.parent)
				SELECT id, depth FROM tree`))
		followEach(t, p,
			"UPDATE part SET weight = 256 WHERE id = 4",
			"UPDATE part SET weight = 512 WHERE id = 8",
			"UPDATE part SET parent = 1 WHERE id = 5",
			"UPDATE part SET parent = 4 WHERE id = 2",
			"INSERT INTO part VALUES (9, 3, 1024)",
			"DELETE FROM part WHERE id = 7")
	})
}
