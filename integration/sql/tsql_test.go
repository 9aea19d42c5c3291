package sql_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// helpDesk has no foreign keys, so that a link may lead nowhere. A team's parent has a lower id, so that teams form no cycle.
const helpDesk = `
	CREATE TABLE team (id int PRIMARY KEY, parent_id int, name nvarchar(30) NOT NULL);
	CREATE TABLE budget (team_id int PRIMARY KEY, amount money);
	CREATE TABLE person (id int PRIMARY KEY, team_id int, name nvarchar(30) NOT NULL, skills nvarchar(max));
	CREATE TABLE skill (code varchar(10) PRIMARY KEY, title nvarchar(30));
	CREATE TABLE ticket (id int PRIMARY KEY, author_id int, owner_id int, state varchar(10) NOT NULL, hours int, opened datetime2(0) NOT NULL);
	CREATE TABLE band (id int PRIMARY KEY, low int NOT NULL, high int NOT NULL, label varchar(20) NOT NULL);
	CREATE TABLE shift (id int PRIMARY KEY, began datetime NOT NULL, ended datetime NOT NULL);
	INSERT shift VALUES (1, '20240101 23:00', '20240102 07:00'), (2, '20240102', '20240104 12:00');
	INSERT team SELECT value, NULLIF(value / 2, 0), CONCAT('Team ', value) FROM GENERATE_SERIES(1, 12);
	INSERT budget SELECT value, value * 100 FROM GENERATE_SERIES(7, 16);
	INSERT skill VALUES ('go', 'Go'), ('sql', 'SQL'), ('css', 'CSS');
	INSERT person SELECT value, NULLIF(value % 13, 0), CONCAT('Person ', value),
		CHOOSE(value % 4, '["go","sql"]', '["css","art"]', '[]') FROM GENERATE_SERIES(1, 20);
	INSERT ticket SELECT value, value % 19 + 1, NULLIF(value % 17, 0), CHOOSE(value % 3 + 1, 'new', 'open', 'done'), NULLIF(value % 30, 0),
		DATEADD(hour, value * 37 % 101, '20240101') FROM GENERATE_SERIES(1, 60);
	INSERT band VALUES (1, 0, 9, 'small'), (2, 10, 19, 'medium'), (3, 20, 24, 'large');
	EXEC ('CREATE VIEW dirty AS SELECT id, name FROM person WITH (NOLOCK)')`

// with gives an entity one child level, which links by the root's key.
func with(e *rig.Entity, query, link string, key ...string) *rig.Entity {
	child := rig.Level{Name: "items", Query: query, Link: []string{link + "=" + e.Root.Key[0]}, Key: append([]string{link}, key...)}
	e.Root.Children = []rig.Level{child}
	return e
}

func constructs() []*rig.Entity {
	const people, tickets = "SELECT id, name FROM person", "SELECT id, hours FROM ticket"
	return []*rig.Entity{
		entity("subqueries", `SELECT p.id, (SELECT SUM(hours) FROM ticket t WHERE t.owner_id = p.id) AS hours,
			IIF(EXISTS (SELECT * FROM ticket t WHERE t.author_id = p.id AND t.state = 'new'), 1, 0) AS waiting FROM person p`, "id"),
		entity("apply_top", `SELECT p.id, p.name, latest.id AS ticket, latest.state FROM person p
			OUTER APPLY (SELECT TOP 1 t.id, t.state FROM ticket t WHERE t.owner_id = p.id ORDER BY t.opened DESC, t.id) latest`, "id"),
		entity("for_json", `SELECT p.id, (SELECT t.id, t.state, a.name AS [author.name] FROM ticket t LEFT JOIN person a ON a.id = t.author_id
			WHERE t.owner_id = p.id ORDER BY t.id FOR JSON PATH) AS tickets FROM person p`, "id"),
		entity("for_xml", `SELECT t.id, STUFF((SELECT ', ' + p.name FROM person p WHERE p.team_id = t.id ORDER BY p.name
			FOR XML PATH(''), TYPE).value('.', 'nvarchar(max)'), 1, 2, '') AS members FROM team t`, "id"),
		entity("string_agg", `SELECT team_id, STRING_AGG(name, ', ') WITHIN GROUP (ORDER BY name) AS members, COUNT(*) AS size
			FROM person GROUP BY team_id`, "team_id"),
		with(entity("openjson", people, "id"), `SELECT p.id AS person_id, j.code, s.title FROM person p
			CROSS APPLY OPENJSON(p.skills) WITH (code varchar(10) '$') j LEFT JOIN skill s ON s.code = j.code`, "person_id", "code"),
		entity("in_openjson", `SELECT s.code, (SELECT COUNT(*) FROM person p WHERE s.code IN (SELECT value FROM OPENJSON(p.skills))) AS people
			FROM skill s`, "code"),
		with(entity("join_in_openjson", people, "id"), `SELECT p.id AS person_id, s.code, s.title FROM person p
			JOIN skill s ON s.code IN (SELECT value FROM OPENJSON(p.skills))`, "person_id", "code"),
		entity("apply_values", `SELECT t.id, v.part, p.name FROM ticket t
			CROSS APPLY (VALUES ('author', t.author_id), ('owner', t.owner_id)) v (part, person_id)
			JOIN person p ON p.id = v.person_id`, "id", "part"),
		entity("ctes", `WITH workload AS (SELECT owner_id, SUM(hours) AS hours FROM ticket WHERE state <> 'done' GROUP BY owner_id),
			by_team AS (SELECT p.team_id, MAX(w.hours) AS most FROM person p JOIN workload w ON w.owner_id = p.id GROUP BY p.team_id)
			SELECT t.id, t.name, b.most FROM team t LEFT JOIN by_team b ON b.team_id = t.id;`, "id"),
		entity("recursion_down", `WITH tree AS (
				SELECT id, CAST(name AS nvarchar(400)) AS path, 0 AS depth FROM team WHERE parent_id IS NULL
				UNION ALL
				SELECT t.id, CAST(tree.path + '/' + t.name AS nvarchar(400)), depth + 1 FROM team t JOIN tree ON tree.id = t.parent_id)
			SELECT id, path, depth FROM tree`, "id"),
		entity("recursion_sum", `WITH below (top_id, id) AS (
				SELECT id, id FROM team UNION ALL SELECT b.top_id, t.id FROM below b JOIN team t ON t.parent_id = b.id)
			SELECT b.top_id, COUNT(p.id) AS people FROM below b LEFT JOIN person p ON p.team_id = b.id GROUP BY b.top_id`, "top_id"),
		entity("pivot", `SELECT owner_id, [new], [open], [done] FROM (SELECT owner_id, state, hours FROM ticket) t
			PIVOT (SUM(hours) FOR state IN ([new], [open], [done])) p`, "owner_id"),
		with(entity("unpivot", tickets, "id"), `SELECT u.id AS ticket_id, u.part, u.person_id FROM (SELECT id, author_id, owner_id FROM ticket) t
			UNPIVOT (person_id FOR part IN (author_id, owner_id)) u`, "ticket_id", "part"),
		entity("unpivot_root", `SELECT u.id, u.part, u.person_id FROM (SELECT id, author_id, owner_id FROM ticket) t
			UNPIVOT (person_id FOR part IN (author_id, owner_id)) u`, "id", "part"),
		entity("hints", "SELECT t.id, d.name FROM ticket t WITH (NOLOCK) JOIN dirty d ON d.id = t.owner_id OPTION (RECOMPILE)", "id"),
		entity("max_recursion", `WITH up (id, n) AS (SELECT id, LEN(name) FROM team UNION ALL SELECT id, n + 1 FROM up WHERE n < 120)
			SELECT id, COUNT(*) AS steps FROM up GROUP BY id OPTION (MAXRECURSION 200)`, "id"),
		entity("top_in_union", `SELECT p.id, MIN(x.id) AS low, MAX(x.id) AS high FROM person p CROSS APPLY (
				SELECT TOP 1 t.id FROM ticket t WHERE t.owner_id = p.id ORDER BY t.opened, t.id
				UNION ALL
				SELECT TOP 1 t.id FROM ticket t WHERE t.author_id = p.id ORDER BY t.opened DESC, t.id) x GROUP BY p.id`, "id"),
		entity("range_of_times", `SELECT t.id, (SELECT COUNT(*) FROM shift s WHERE t.opened >= s.began AND t.opened < s.ended) AS shifts
			FROM ticket t`, "id"),
		entity("union_all", "SELECT 'person' AS kind, id, name FROM person UNION ALL SELECT 'team', id, name FROM team", "kind", "id"),
		entity("except", "SELECT id FROM person EXCEPT SELECT owner_id FROM ticket WHERE state = 'new'", "id"),
		entity("full_join", `SELECT COALESCE(t.id, b.team_id) AS id, t.name, b.amount FROM team t FULL JOIN budget b ON b.team_id = t.id`, "id"),
		entity("row_number", `SELECT author_id, id, state FROM (SELECT author_id, id, state,
			ROW_NUMBER() OVER (PARTITION BY author_id ORDER BY opened DESC, id) AS n FROM ticket) t WHERE n = 1`, "author_id"),
		entity("lag", `SELECT id, LAG(id) OVER (PARTITION BY owner_id ORDER BY opened, id) AS previous,
			SUM(hours) OVER (PARTITION BY owner_id ORDER BY opened, id ROWS UNBOUNDED PRECEDING) AS so_far
			FROM ticket WHERE owner_id IS NOT NULL`, "id"),
		entity("range_join", "SELECT t.id, b.label FROM ticket t LEFT JOIN band b ON t.hours BETWEEN b.low AND b.high", "id"),
		with(entity("or_join", people, "id"), `SELECT p.id AS person_id, t.id, t.state FROM person p
			JOIN ticket t ON t.author_id = p.id OR t.owner_id = p.id`, "person_id", "id"),
		entity("formats", `SELECT id, FORMAT(opened, 'd', 'de-DE') AS day, DATENAME(month, opened) AS month,
			CONVERT(varchar(30), opened AT TIME ZONE 'UTC' AT TIME ZONE 'Tokyo Standard Time', 120) AS tokyo FROM ticket`, "id"),
	}
}

var helpDeskChanges = script{
	choices: map[string]string{
		"ticket":   "SELECT id FROM ticket WHERE owner_id IN (SELECT id FROM person)",
		"older":    "SELECT id FROM ticket t WHERE opened < ANY (SELECT opened FROM ticket WHERE author_id = t.author_id)",
		"newest":   "SELECT id FROM ticket t WHERE opened >= ALL (SELECT opened FROM ticket WHERE author_id = t.author_id)",
		"person":   "SELECT owner_id FROM ticket WHERE id = {ticket}",
		"other":    "SELECT id FROM person WHERE id <> {person}",
		"team":     "SELECT id FROM team WHERE id > (SELECT MIN(id) FROM team)",
		"branch":   "SELECT id FROM team WHERE id IN (SELECT parent_id FROM team) AND id > (SELECT MIN(id) FROM team)",
		"elder":    "SELECT id FROM team WHERE id < {branch}",
		"budget":   "SELECT team_id FROM budget",
		"unfunded": "SELECT id FROM team EXCEPT SELECT team_id FROM budget",
		"skill":    "SELECT code FROM skill",
		"band":     "SELECT id FROM band",
	},
	changes: []string{
		"UPDATE ticket SET state = IIF(state = 'new', 'done', 'new'), hours = {n} % 25 WHERE id = {ticket}",
		"UPDATE ticket SET opened = DATEADD(day, {n}, opened) WHERE id = {older}",
		"UPDATE ticket SET owner_id = {other}, author_id = {other} WHERE id = {newest}",
		"UPDATE ticket SET id = {n}, author_id = {other} WHERE id = {ticket}",
		"UPDATE ticket SET owner_id = NULL, hours = NULL WHERE id = {ticket}",
		"INSERT ticket VALUES ({n}, {other}, {person}, 'new', 12, '20230101')",
		"DELETE ticket WHERE id = {ticket}",

		`UPDATE person SET name = N'Zoë & <{n}>', skills = '["sql","css"]' WHERE id = {person}`,
		"UPDATE person SET team_id = {team} WHERE id = {person}",
		"UPDATE person SET id = {n} WHERE id = {person}",
		`INSERT person VALUES ({n}, {team}, 'New {n}', '["go"]'); UPDATE ticket SET owner_id = {n} WHERE id = {ticket}`,
		"DELETE person WHERE id = {person}",

		"UPDATE team SET name = 'Crew {n}' WHERE id = {branch}",
		"UPDATE team SET parent_id = IIF(parent_id = {elder}, NULL, {elder}) WHERE id = {branch}",
		"INSERT team VALUES ({n}, {team}, 'New {n}'), (1{n}, {n}, 'Newer {n}')",
		"DELETE team WHERE id = {branch}",

		"UPDATE budget SET team_id = {unfunded}, amount = 0.25 WHERE team_id = {budget}",
		"INSERT budget VALUES (2{n}, NULL); DELETE budget WHERE team_id = {budget}",

		"UPDATE skill SET title = 'Skill {n}' WHERE code = '{skill}'",
		"UPDATE skill SET code = (SELECT value FROM STRING_SPLIT('go sql css art', ' ') EXCEPT SELECT code FROM skill) WHERE code = '{skill}'",

		"UPDATE band SET label = 'Band {n}', low = IIF(low % 10 = 0, low + 3, low - 3) WHERE id = {band}",
		"INSERT band SELECT {n}, low, high, 'Heir {n}' FROM band WHERE id = {band}; DELETE band WHERE id = {band}",

		"INSERT shift VALUES ({n}, '17530101', '99991231')",
	},
}

func TestTSQLConstructsAreFollowed(t *testing.T) {
	t.Parallel()
	source := rig.SQLServer(t)
	source.Exec(helpDesk)
	helpDeskChanges.follow(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), constructs()...))
}
