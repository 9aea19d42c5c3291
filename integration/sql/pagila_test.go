package sql_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// unordered makes an entity's field compare as a set, since Pagila's group_concat has no order.
// The field lists names, or runs of names that each begin with a heading: "Action: A, B, Drama: C".
func unordered(e *rig.Entity, field string) *rig.Entity {
	e.Canonical = func(document map[string]any) {
		list, ok := document[field].(string)
		if !ok {
			return
		}
		var heading string
		var items []string
		for item := range strings.SplitSeq(list, ", ") {
			if before, name, found := strings.Cut(item, ": "); found {
				heading, item = before, name
			}
			items = append(items, heading+": "+item)
		}
		slices.Sort(items)
		document[field] = items
	}
	return e
}

// pagilaViews lacks rental_by_category. That is a materialized view, whose rows no log reports.
func pagilaViews() []*rig.Entity {
	return []*rig.Entity{
		unordered(view("actor_info", "actor_id"), "film_info"),
		view("customer_list", "id"),
		unordered(view("film_list", "fid", "category"), "actors"),
		unordered(view("nicer_but_slower_film_list", "fid", "category"), "actors"),
		view("sales_by_film_category", "category"),
		view("sales_by_store", "store", "manager"),
		view("staff_list", "id"),
	}
}

// The rows that are chosen hang together, from a payment to its film and its store, so that each change shows in the views of sales.
var pagilaChanges = script{
	choices: map[string]string{
		"rental": `SELECT rental_id FROM payment JOIN rental USING (rental_id) JOIN inventory USING (inventory_id)
			WHERE film_id IN (SELECT film_id FROM film_category) AND film_id IN (SELECT film_id FROM film_actor)`,
		"copy":           "SELECT inventory_id FROM rental WHERE rental_id = {rental}",
		"film":           "SELECT film_id FROM inventory WHERE inventory_id = {copy}",
		"actor":          "SELECT actor_id FROM film_actor WHERE film_id = {film}",
		"category":       "SELECT category_id FROM film_category WHERE film_id = {film}",
		"store":          "SELECT store_id FROM inventory WHERE inventory_id = {copy}",
		"manager":        "SELECT manager_staff_id FROM store WHERE store_id = {store}",
		"address":        "SELECT address_id FROM store WHERE store_id = {store}",
		"city":           "SELECT city_id FROM address WHERE address_id = {address}",
		"country":        "SELECT country_id FROM city WHERE city_id = {city}",
		"customer":       "SELECT customer_id FROM customer",
		"home":           "SELECT address_id FROM customer WHERE customer_id = {customer}",
		"other_rental":   "SELECT rental_id FROM rental WHERE rental_id <> {rental}",
		"other_copy":     "SELECT inventory_id FROM inventory WHERE film_id <> {film}",
		"other_film":     "SELECT film_id FROM film WHERE film_id <> {film}",
		"other_actor":    "SELECT actor_id FROM actor EXCEPT SELECT actor_id FROM film_actor WHERE film_id = {film}",
		"other_category": "SELECT category_id FROM category EXCEPT SELECT category_id FROM film_category WHERE film_id = {film}",
		"other_store":    "SELECT store_id FROM store WHERE store_id <> {store}",
		"other_staff":    "SELECT staff_id FROM staff EXCEPT SELECT manager_staff_id FROM store",
		"other_city":     "SELECT city_id FROM city WHERE city_id <> {city}",
		"other_country":  "SELECT country_id FROM country WHERE country_id <> {country}",
	},
	changes: []string{
		"UPDATE payment SET amount = amount + 1.01, payment_date = '2022-07-04' WHERE rental_id = {rental}",
		"UPDATE payment SET rental_id = {other_rental} WHERE rental_id = {rental}",
		"INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date) VALUES ({customer}, {manager}, {rental}, 7, '2022-03-03')",
		"UPDATE rental SET inventory_id = {other_copy} WHERE rental_id = {rental}",
		"DELETE FROM payment WHERE rental_id = {rental}; DELETE FROM rental WHERE rental_id = {rental}",
		"UPDATE inventory SET film_id = {other_film}, store_id = {other_store} WHERE inventory_id = {copy}",
		`INSERT INTO inventory VALUES (1{n}, {other_film}, {store}); UPDATE rental SET inventory_id = 1{n} WHERE inventory_id = {copy};
			DELETE FROM inventory WHERE inventory_id = {copy}`,

		"UPDATE film SET title = 'TITLE {n}', rental_rate = 1.50, rating = 'R' WHERE film_id = {film}",
		"UPDATE film SET film_id = {n} WHERE film_id = {film}",
		`INSERT INTO film (film_id, title, language_id) VALUES ({n}, 'NEW {n}', 1);
			INSERT INTO film_category VALUES ({n}, {category}); INSERT INTO film_actor VALUES ({actor}, {n})`,
		`UPDATE inventory SET film_id = {other_film} WHERE film_id = {film}; DELETE FROM film_actor WHERE film_id = {film};
			DELETE FROM film_category WHERE film_id = {film}; DELETE FROM film WHERE film_id = {film}`,
		"UPDATE film_category SET category_id = {other_category} WHERE film_id = {film} AND category_id = {category}",
		"DELETE FROM film_category WHERE film_id = {film} AND category_id = {category}",
		"UPDATE category SET name = 'Kind {n}' WHERE category_id = {category}",
		`INSERT INTO category VALUES ({n}, 'Heir {n}'); UPDATE film_category SET category_id = {n} WHERE category_id = {category};
			DELETE FROM category WHERE category_id = {category}`,
		"UPDATE film_actor SET actor_id = {other_actor} WHERE film_id = {film} AND actor_id = {actor}",
		"UPDATE actor SET last_name = 'NAME {n}' WHERE actor_id = {actor}",
		`INSERT INTO actor VALUES ({n}, 'NO', 'FILMS');
			DELETE FROM film_actor WHERE actor_id = {actor}; DELETE FROM actor WHERE actor_id = {actor}`,

		"UPDATE customer SET activebool = NOT activebool, address_id = {address} WHERE customer_id = {customer}",
		`INSERT INTO customer VALUES ({n}, {store}, 'NEW', 'BUYER', NULL, {address});
			UPDATE rental SET customer_id = {n} WHERE customer_id = {customer}; UPDATE payment SET customer_id = {n} WHERE customer_id = {customer};
			DELETE FROM customer WHERE customer_id = {customer}`,
		"UPDATE staff SET last_name = 'Name {n}', address_id = {home} WHERE staff_id = {manager}",
		`INSERT INTO staff VALUES ({n}, 'New', 'Hire {n}', {home}, NULL, {store}, true, 'hire');
			UPDATE rental SET staff_id = {n} WHERE staff_id = {manager}; UPDATE payment SET staff_id = {n} WHERE staff_id = {manager};
			UPDATE store SET manager_staff_id = {n} WHERE store_id = {store}; DELETE FROM staff WHERE staff_id = {manager}`,
		"UPDATE store SET manager_staff_id = {other_staff}, address_id = {home} WHERE store_id = {store}",
		`INSERT INTO store VALUES ({n}, {other_staff}, {home}); UPDATE inventory SET store_id = {n} WHERE store_id = {store};
			UPDATE customer SET store_id = {n} WHERE store_id = {store}; UPDATE staff SET store_id = {n} WHERE store_id = {store};
			DELETE FROM store WHERE store_id = {store}`,

		"UPDATE address SET city_id = {other_city}, postal_code = NULL WHERE address_id IN ({address}, {home})",
		"UPDATE city SET city = 'Town {n}' WHERE city_id = {city}",
		"UPDATE city SET country_id = {other_country} WHERE city_id = {city}",
		"UPDATE country SET country = 'Land {n}' WHERE country_id = {country}",
		`INSERT INTO country VALUES ({n}, 'State {n}'); INSERT INTO city VALUES ({n}, 'City {n}', {n});
			INSERT INTO address VALUES ({n}, 'Street {n}', NULL, '', {n}, NULL, '');
			UPDATE store SET address_id = {n} WHERE address_id = {address}; UPDATE staff SET address_id = {n} WHERE address_id = {address};
			UPDATE customer SET address_id = {n} WHERE address_id = {address}; DELETE FROM address WHERE address_id = {address};
			UPDATE address SET city_id = {n} WHERE city_id = {city}; DELETE FROM city WHERE city_id = {city};
			UPDATE city SET country_id = {n} WHERE country_id = {country}; DELETE FROM country WHERE country_id = {country}`,
	},
}

// fewerFilms deletes in an order that keeps the foreign keys true, and skips their slow checks.
const fewerFilms = `SET session_replication_role = replica;
	DELETE FROM payment WHERE rental_id IN (SELECT rental_id FROM rental JOIN inventory USING (inventory_id) WHERE film_id > 40);
	DELETE FROM rental WHERE inventory_id IN (SELECT inventory_id FROM inventory WHERE film_id > 40);
	DELETE FROM inventory WHERE film_id > 40;
	DELETE FROM film_actor WHERE film_id > 40;
	DELETE FROM film_category WHERE film_id > 40;
	DELETE FROM film WHERE film_id > 40;
	DELETE FROM staff WHERE staff_id NOT IN (SELECT manager_staff_id FROM store UNION SELECT staff_id FROM rental
		UNION SELECT staff_id FROM payment) AND staff_id % 20 <> 0`

func TestPagilasViewsAreFollowed(t *testing.T) {
	t.Parallel()
	schema, data := rig.Shared(t, "data/pagila/pagila-schema.sql"), rig.Shared(t, "data/pagila/pagila-data.sql")
	source, views := rig.Postgres(t), pagilaViews()
	source.Restore(schema)
	source.Restore(data)
	if n := source.Count("SELECT count(*) FROM pg_views WHERE schemaname = 'public'"); n != len(views) {
		t.Fatalf("Pagila has %d views, and the test %d", n, len(views))
	}
	if !*whole {
		source.Restore(fewerFilms)
	}
	source.Exec("ANALYZE")
	pagilaChanges.follow(t, rig.Deploy(t, rig.Options{}).Pipeline(source, rig.JSONB(t), views...))
}
