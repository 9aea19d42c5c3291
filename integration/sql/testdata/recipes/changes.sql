UPDATE cooks SET diet = 'nuts', joined = 1600000000 WHERE name = 'ana'
UPDATE cooks SET name = 'cyd' WHERE name = 'cy'
UPDATE recipes SET title = 'Tomato dough', tags = 'base,dinner', bake = 40, serves = 8, steps = '["Go"]', created = date() WHERE id = 1
UPDATE recipes SET forked_from = 1, cook = 'bo' WHERE id = 3
UPDATE foods SET name = 'Pizza', kcal = 100, allergens = '["acid"]', months = '01,02,03,04,05,06,07,08,09,10,11,12' WHERE id = 2
UPDATE units SET grams = 256 WHERE unit = 'cup'
UPDATE ingredients SET sub_recipe_id = 4 WHERE recipe_id = 2 AND food_id IS NULL
UPDATE ingredients SET recipe_id = 1 WHERE food_id = 3
UPDATE ingredients SET rowid = 99 WHERE recipe_id = 1 AND food_id = 1
INSERT INTO pantry VALUES ('bo', 2, '2001-01-01'), ('ana', 3, '2031-01-01')
UPDATE "meal plan" SET day = '2027-01-13', cook = 'bo' WHERE id = 1
UPDATE translations SET entity_id = '3' WHERE lang = 'de'
UPDATE votes SET up = 1, cook = 'bo' WHERE cook = 'cy'
INSERT INTO cooks VALUES ('di', NULL, NULL); INSERT INTO recipes (id, cook, title, forked_from, tags, serves) VALUES (5, 'di', 'Soup', 4, 'soup', 2); INSERT INTO foods VALUES (4, 'Leek', 64, NULL, NULL)
INSERT INTO ingredients VALUES (5, 4, NULL, 1, 'bunch'), (5, 4, NULL, 1, 'bunch'); INSERT INTO units VALUES ('bunch', 300); INSERT INTO "meal plan" VALUES (5, 'di', '2027-01-01', 1, 5)
INSERT INTO votes VALUES (5, 'ana', 1); INSERT INTO translations VALUES ('food', '4', 'de', 'Lauch'); INSERT INTO pantry VALUES ('di', 4, '2040-01-01')
DELETE FROM votes WHERE recipe_id = 2; DELETE FROM pantry WHERE cook = 'ana'; DELETE FROM units WHERE unit = 'cup'; DELETE FROM translations WHERE lang = 'fr'; DELETE FROM "meal plan" WHERE id = 3
DELETE FROM ingredients WHERE recipe_id = 2; DELETE FROM foods WHERE id = 3
DELETE FROM recipes WHERE id = 4; DELETE FROM cooks WHERE name = 'bo'
