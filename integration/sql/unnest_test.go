package sql_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const taggedPosts = `
	CREATE TABLE tag (id int PRIMARY KEY, code text NOT NULL, title text);
	CREATE TABLE post (id int PRIMARY KEY, tags text, first_tag int, second_tag int);
	INSERT INTO tag VALUES (1, 'a', 'A'), (2, 'b', 'B'), (3, 'c', 'C');
	INSERT INTO post VALUES (1, '["a","b"]', 1, 2), (2, '["b","d"]', 3, NULL), (3, NULL, NULL, NULL)`

var taggedPostChanges = script{changes: []string{
	`UPDATE post SET tags = '["c","a"]', first_tag = 3 WHERE id = 1`,
	"UPDATE tag SET code = 'd', title = 'Title {n}' WHERE id = 3",
	`INSERT INTO post VALUES ({n}, '["b"]', 2, 2)`,
	"UPDATE post SET id = {n}, second_tag = NULL WHERE id = (SELECT max(id) FROM post)",
	"DELETE FROM post WHERE id = (SELECT max(id) FROM post)",
}}

// inTags has a model for each direction of a condition that relates a tag t to a post p.
func inTags(name, condition string) []*rig.Entity {
	return []*rig.Entity{
		entity(name+"_tags", "SELECT t.id, (SELECT count(*) FROM post p WHERE "+condition+") AS posts FROM tag t", "id"),
		entity(name+"_posts", "SELECT p.id, (SELECT max(t.title) FROM tag t WHERE "+condition+") AS title FROM post p", "id"),
	}
}

func TestBlocksWithoutTablesAreFollowed(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		source := rig.SQLite(t)
		source.Exec(taggedPosts)
		entities := append(inTags("each", "t.code IN (SELECT value FROM json_each(p.tags))"),
			entity("sides", "SELECT p.id, v.side, p.tags FROM post p, (SELECT 'left' AS side UNION ALL SELECT 'right') v", "id", "side"))
		taggedPostChanges.follow(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entities...))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		source := rig.Postgres(t)
		source.Exec(taggedPosts)
		entities := append(inTags("from", "t.code IN (SELECT e FROM json_array_elements_text(p.tags::json) e)"),
			entity("lateral", `SELECT p.id, v.place, t.title FROM post p
				CROSS JOIN LATERAL (VALUES (1, p.first_tag), (2, p.second_tag)) v (place, tag_id) JOIN tag t ON t.id = v.tag_id`, "id", "place"))
		entities = append(entities, inTags("item", "t.code IN (SELECT json_array_elements_text(p.tags::json))")...)
		taggedPostChanges.follow(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entities...))
	})
}
