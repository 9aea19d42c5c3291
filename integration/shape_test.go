package integration_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func filmSource(t *testing.T, r route) *rig.Source {
	source := r.source(t)
	source.Exec(
		"CREATE TABLE film (id INT PRIMARY KEY, title VARCHAR(20), spoken VARCHAR(20))",
		"CREATE TABLE tag (film INT NOT NULL, n INT NOT NULL, word VARCHAR(20), PRIMARY KEY (film, n))",
		"CREATE TABLE review (id INT PRIMARY KEY, film INT, stars INT NOT NULL, price DECIMAL(6,2))",
		"CREATE INDEX review_by_stars ON review (film, stars DESC, id)",
		"CREATE TABLE vote (review INT NOT NULL, voter INT NOT NULL, PRIMARY KEY (review, voter))",
		"INSERT INTO film VALUES (1, 'Heat', 'English'), (2, 'Ran', NULL), (3, 'Up', NULL)",
		"INSERT INTO tag VALUES (1, 1, 'long'), (1, 2, NULL), (1, 3, 'long')",
		"INSERT INTO review VALUES (10, 1, 5, 1.50), (11, 1, 4, NULL), (12, 1, 3, 2), (13, 1, 3, 3), (20, 2, 1, 4)",
		"INSERT INTO vote VALUES (10, 7), (12, 7), (12, 8), (13, 9)",
	)
	return source
}

var (
	byFilm     = []string{"film=id"}
	bestFirst  = []string{"stars DESC", "id"}
	dropped    = rig.Field{Drop: true}
	bestReview = rig.Level{
		Name: "best", Key: []string{"film"}, Link: byFilm, OrderBy: bestFirst, One: true, Limit: 1, Value: "price",
		Query: "SELECT id, film, stars, price FROM review",
	}
)

func TestShapedDocuments(t *testing.T) {
	onEach(t, func(t *testing.T, r route) {
		source := filmSource(t, r)
		votes := rig.Level{
			Name: "votes", Key: []string{"review", "voter"}, Link: []string{"review=id"}, Value: "voter", Query: "SELECT review, voter FROM vote",
		}
		reviews := rig.Level{
			Name: "reviews", Path: "opinion.top", Key: []string{"film", "id"}, Link: byFilm, OrderBy: bestFirst, Limit: 2,
			Query:    "SELECT id, film, stars FROM review",
			Fields:   map[string]rig.Field{"film": dropped, "id": {Type: "string"}, "stars": {Name: "score.stars"}, "votes": {Name: "score.by"}},
			Children: []rig.Level{votes},
		}
		tags := rig.Level{Name: "tags", Key: []string{"film", "n"}, Link: byFilm, Value: "word", Query: "SELECT film, n, word FROM tag"}
		films := &rig.Entity{Name: "films", Prefix: "F", Options: rig.Settings{"nestLabels": true, "maxItemsPerLevel": 3},
			Root: rig.Level{
				Key: []string{"id"}, Query: `SELECT id, title, spoken AS "language.name" FROM film`,
				Fields:   map[string]rig.Field{"best": {Name: "opinion.price"}},
				Children: []rig.Level{reviews, tags, bestReview},
			}}
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, r.target(t), films)
		p.Apply()
		p.Converge()
		want := `{"id":1,"title":"Heat","language":{"name":"English"},"opinion":{"top":[{"id":"10","score":{"stars":5,"by":[7]}},` +
			`{"id":"11","score":{"stars":4,"by":[]}}],"price":1.5},"tags":["long",null,"long"]}`
		if _, reordersFields := p.Target.(*rig.JSONBTarget); !reordersFields {
			if got := string(p.Read(films)["F::1"].Body); got != want {
				t.Errorf("the document is\n%s, want\n%s", got, want)
			}
		}
		for _, change := range []string{
			"UPDATE review SET stars = 9 WHERE id = 12", // into the limit, with its votes
			"DELETE FROM review WHERE id = 10",          // the next one moves up
			"UPDATE review SET film = 3 WHERE id = 12",  // out of one parent's limit, and into another's
		} {
			source.Exec(change)
			p.Converge()
		}

		// Other settings rewrite the documents with no resync asked for.
		films.Root.Children[0].Limit, films.Root.Children[1].Value = 1, "n"
		films.Options["nestLabels"] = false
		out := p.Apply()
		for _, change := range []string{"the limit of level reviews", "the value of level tags", "nestLabels becomes false"} {
			if !strings.Contains(out, change) {
				t.Errorf("apply does not tell of %s:\n%s", change, out)
			}
		}
		p.Converge()
		p.Run("verify", p.Of(films))
	}, sqlServerToCouchbase, sqliteToKV, postgresToJSONB)
}

// A join repeats each review once for each vote. The repeats must not use up the limit.
func TestALimitCountsARepeatedRowOnce(t *testing.T) {
	onEach(t, func(t *testing.T, r route) {
		source := filmSource(t, r)
		source.Exec("INSERT INTO vote VALUES (10, 1), (10, 2), (10, 3), (10, 4), (10, 5), (11, 1)")
		voted := rig.Level{
			Name: "voted", Key: []string{"film", "id"}, Link: byFilm, OrderBy: bestFirst, Limit: 3, Value: "id",
			Query: "SELECT r.id, r.film, r.stars FROM review r JOIN vote v ON v.review = r.id",
		}
		films := &rig.Entity{Name: "films", Prefix: "F",
			Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM film", Children: []rig.Level{voted}}}
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, r.target(t), films)
		p.Apply()
		p.Converge()
		if got, want := string(p.Read(films)["F::1"].Body), `{"id":1,"voted":[10,11,12]}`; got != want {
			t.Errorf("the document is %s, want %s", got, want)
		}
	}, sqlServerToCouchbase, sqliteToKV, postgresToCouchbase)
}

func TestShapesInSQLTables(t *testing.T) {
	t.Parallel()
	source, target := filmSource(t, postgresToJSONB), rig.JSONB(t).(*rig.JSONBTarget)
	root := rig.Level{Key: []string{"id"}, Query: "SELECT id, title FROM film", Children: []rig.Level{bestReview}}
	flat := &rig.Entity{Name: "flat", Root: root, Options: rig.Settings{"emptyArray": "OMIT"}, Target: rig.Settings{"documentColumn": nil}}
	root.Fields = map[string]rig.Field{"id": {Name: "film.id"}}
	nested := &rig.Entity{Name: "nested", Root: root, Options: rig.Settings{"nestLabels": true}}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, target, flat, nested)
	p.Apply()
	p.Wait()
	source.Exec("UPDATE review SET stars = 9 WHERE id = 13", "DELETE FROM film WHERE id = 2")
	p.Wait()
	for statement, want := range map[string]string{
		"SELECT string_agg(concat(id, ' ', best, ' ', pg_typeof(best)), ', ' ORDER BY id) FROM flat":  "1 3.00 numeric, 3  numeric",
		`SELECT string_agg(concat("film.id", ' ', doc->'film'), ', ' ORDER BY "film.id") FROM nested`: `1 {"id": 1}, 3 {"id": 3}`,
	} {
		var got string
		if rig.Must(t, target.DB.QueryRow(statement).Scan(&got)); got != want {
			t.Errorf("%s gives %q, want %q", statement, got, want)
		}
	}
	p.Run("verify", p.Name)

	flat.Root, flat.Options = root, nested.Options
	if result := p.Try("plan", "-f", p.File()); !strings.Contains(result.Out, "TARGET_CANNOT_HOLD_NESTED") {
		t.Errorf("a nested field of a flat row is planned: %+v", result)
	}
}

// A new column must not take the name of an object that other columns are nested in.
func TestATableNestsItsRenamedColumns(t *testing.T) {
	t.Parallel()
	source := filmSource(t, sqliteToKV)
	fields := map[string]rig.Field{"id": {Name: "film.id"}, "title": {Name: "film.title"}}
	films := &rig.Entity{
		Name: "films", Table: "film", Options: rig.Settings{"nestLabels": true},
		Settings: rig.Settings{"fields": fields, "schemaChanges": "evolve"},
		Root:     rig.Level{Key: []string{"id"}, Query: "SELECT id, title, spoken FROM film", Fields: fields},
	}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), films)
	p.Apply()
	p.Converge()
	source.Exec("ALTER TABLE film ADD film TEXT", "ALTER TABLE film ADD year INT", "UPDATE film SET film = 'reel', year = 1995")
	films.Root.Query = "SELECT id, title, spoken, year FROM film"
	p.Converge()
}

// These levels declare no key and no orderBy. Some are ordered and told apart by columns that they do not select.
func TestShapesOfLevelsAsPeopleTypeThem(t *testing.T) {
	onEach(t, func(t *testing.T, r route) {
		source := filmSource(t, r)
		link := []string{"film"}
		const voted = "SELECT r.film, r.id, v.n FROM review r LEFT JOIN (SELECT review, COUNT(*) AS n FROM vote GROUP BY review) v " +
			"ON v.review = r.id ORDER BY COALESCE(v.n, 0) DESC"
		films := &rig.Entity{Name: "films", Prefix: "F", Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM film", Children: []rig.Level{
			{Name: "tags", Link: link, Value: "word", Query: "SELECT film, word FROM tag"},
			{Name: "worst", Link: link, Limit: 3, Fields: map[string]rig.Field{"film": dropped, "price": {Name: "paid"}},
				Query: "SELECT film, price FROM review ORDER BY stars;"},
			{Name: "least", Link: link, One: true, Limit: 1, Fields: map[string]rig.Field{"film": dropped, "price": dropped},
				Query: "SELECT * FROM review ORDER BY stars"},
			{Name: "voted", Link: link, Limit: 2, Value: "id", Query: voted},
		}}}
		p := rig.Deploy(t, rig.Options{}).Pipeline(source, r.target(t), films)
		p.Apply()
		for _, step := range []struct{ change, want string }{
			{"", `"worst":[{"paid":2},{"paid":3},{"paid":null}],"least":{"id":12,"stars":3},"voted":[12,10]}`},
			{"UPDATE review SET stars = 3, price = 2 WHERE id = 10",
				`"worst":[{"paid":2},{"paid":2},{"paid":3}],"least":{"id":10,"stars":3},"voted":[12,10]}`},
			{"INSERT INTO vote VALUES (11, 1), (11, 2), (11, 3)",
				`"worst":[{"paid":2},{"paid":2},{"paid":3}],"least":{"id":10,"stars":3},"voted":[11,12]}`},
		} {
			if step.change != "" {
				source.Exec(step.change)
			}
			p.Wait()
			if got, want := string(p.Read(films)["F::1"].Body), `{"id":1,"tags":["long",null,"long"],`+step.want; got != want {
				t.Errorf("after %q the document is\n%s, want\n%s", step.change, got, want)
			}
		}
	}, sqlServerToCouchbase, sqliteToKV, postgresToCouchbase)
}

// The table's key decides which row is the first. Under the strict rules no column is added for it, so the values decide.
func TestTheFirstOfTiedRowsIsAlwaysTheSame(t *testing.T) {
	t.Parallel()
	source := filmSource(t, sqliteToKV)
	source.Exec("CREATE TABLE note (id INT PRIMARY KEY, film INT, words TEXT)",
		"INSERT INTO note VALUES (2, 1, 'c'), (1, 1, 'b'), (3, 1, 'a')")
	note := rig.Level{Name: "note", Link: byFilm, One: true, Limit: 1, Value: "words", Query: "SELECT film, words FROM note"}
	root := rig.Level{Key: []string{"id"}, Query: "SELECT id FROM film", Children: []rig.Level{note}}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t),
		&rig.Entity{Name: "usual", Root: root}, &rig.Entity{Name: "strict", Root: root, Options: rig.Settings{"strictRules": true}})
	p.Apply()
	p.Wait()
	for i, want := range []string{`{"id":1,"note":"b"}`, `{"id":1,"note":"a"}`} {
		if got := string(p.Read(p.Entities[i])["1"].Body); got != want {
			t.Errorf("%s has %s, want %s", p.Entities[i].Name, got, want)
		}
	}
}

func TestValuesOfAnArrayKeepTheirRepeats(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Exec("CREATE TABLE film (id INT PRIMARY KEY, marks INT[])", "INSERT INTO film VALUES (1, '{3,1,3,NULL,2}'), (2, NULL)")
	const marks = "SELECT f.id, m.mark FROM film f, unnest(f.marks) AS m (mark)"
	films := &rig.Entity{Name: "films", Prefix: "F", Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM film", Children: []rig.Level{
		{Name: "all", Link: []string{"id"}, Value: "mark", Query: marks + " ORDER BY m.mark"},
		{Name: "top", Link: []string{"id"}, Value: "mark", Limit: 2, Query: marks + " ORDER BY m.mark DESC NULLS LAST"},
	}}}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), films)
	p.Apply()
	p.Wait()
	if got, want := string(p.Read(films)["F::1"].Body), `{"id":1,"all":[1,2,3,3,null],"top":[3,3]}`; got != want {
		t.Errorf("the document is %s, want %s", got, want)
	}
}
