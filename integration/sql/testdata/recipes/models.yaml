- name: recipe_card
  query: |
    select id, title, minutes, minutes <= 30 quick, `serves`, iif(created > date('now','-1 month'), 'new', null) badge,
           (select json_group_object(lang, text) from translations where entity = 'recipe' and entity_id = recipes.id) titles,
           (select sum(case up when true then 1 else -1 end) from votes v where v.recipe_id == recipes.id) score
    from recipes
  children:
    - name: items
      parentLink: [recipe_id]
      query: select i.recipe_id, i.qty, i.unit, coalesce(f.name, r.title) what from ingredients i left join foods f on f.id = i.food_id left join recipes r on r.id = i.sub_recipe_id
- name: cook_profile
  key: [name]
  query: SELECT name, CASE typeof(joined) WHEN 'integer' THEN date(joined, 'unixepoch') ELSE joined END AS joined FROM cooks
  children:
    - name: best
      cardinality: ONE
      limit: 1
      parentLink: [cook]
      query: SELECT r.cook, r.title, total(v.up) AS ups FROM recipes r LEFT JOIN votes v ON v.recipe_id = r.id GROUP BY r.id ORDER BY ups DESC, r.title
- name: tag_index
  refreshAllOn: [recipes]
  key: [tag]
  query: |
    WITH RECURSIVE split(id, tag, rest) AS (
      SELECT id, '', tags || ',' FROM recipes
      UNION ALL SELECT id, substr(rest, 1, instr(rest, ',') - 1), substr(rest, instr(rest, ',') + 1) FROM split WHERE rest <> '')
    SELECT tag, count(*) AS recipes FROM split WHERE tag <> '' GROUP BY tag
- name: nutrition
  query: |
    WITH RECURSIVE parts(top, id) AS (SELECT id, id FROM recipes UNION SELECT top, sub_recipe_id FROM parts JOIN ingredients ON recipe_id = parts.id WHERE sub_recipe_id IS NOT NULL)
    SELECT r.id, CAST(round(sum(w.grams * f.kcal / 100) / r.serves) AS INTEGER) AS kcal,
           (SELECT json_group_array(value) FROM (SELECT DISTINCT a.value FROM parts p2 JOIN weighed w2 ON w2.recipe_id = p2.id JOIN foods f2 ON f2.id = w2.food_id, json_each(f2.allergens) a WHERE p2.top = r.id ORDER BY 1)) AS allergens
    FROM recipes r JOIN parts p ON p.top = r.id JOIN weighed w ON w.recipe_id = p.id JOIN foods f ON f.id = w.food_id GROUP BY r.id
- name: can_cook
  key: [name]
  query: SELECT name FROM cooks
  children:
    - name: ready
      parentLink: [cook]
      value: title
      query: |
        SELECT p.cook, r.title FROM pantry p JOIN ingredients i USING (food_id) JOIN recipes r ON r.id = i.recipe_id
        WHERE p.expires >= date() GROUP BY p.cook, r.id
        HAVING count(DISTINCT i.food_id) = (SELECT count(DISTINCT food_id) FROM ingredients WHERE recipe_id = r.id)
- name: week_plan
  key: [cook, week]
  query: SELECT cook, strftime('%Y-W%W', day) AS week, min(day) AS first_day, count(*) meals FROM "meal plan" GROUP BY cook, week
  children:
    - name: shopping
      parentLink: [cook, week]
      query: |
        SELECT m.cook, strftime('%Y-W%W', m.day) week, f.name, sum(w.grams) grams FROM [meal plan] m JOIN weighed w USING (recipe_id) JOIN foods f ON f.id = food_id
        WHERE (m.cook, f.id) NOT IN (SELECT cook, food_id FROM pantry) GROUP BY 1, 2, 3 ORDER BY 3
- name: food_page
  query: |
    SELECT f.id, ifnull(t.text, f.name) AS name, instr(f.months, strftime('%m', 'now')) > 0 AS in_season,
           (SELECT count(*) FROM recipes r WHERE r.title LIKE '%' || f.name || '%' OR r.id IN (SELECT recipe_id FROM ingredients WHERE food_id = f.id)) AS mentions
    FROM foods f LEFT JOIN translations t ON t.entity = 'food' AND t.entity_id = CAST(f.id AS TEXT) AND t.lang = 'de'
- name: fork_tree
  query: |
    SELECT r.id, r.title, o.title AS original, json_array_length(r.steps) AS steps, r.steps ->> '$[#-1]' AS last_step,
           (WITH RECURSIVE d(id) AS (VALUES (r.id) UNION SELECT x.id FROM recipes x JOIN d ON x.forked_from = d.id) SELECT count(*) - 1 FROM d) AS forks
    FROM recipes r LEFT OUTER JOIN recipes o ON o.id IS r.forked_from
- name: upcoming_meals
  query: |
    SELECT m.id, m.day, m."order", r.title, c.diet IS NOT NULL AND ',' || r.tags || ',' GLOB '*,' || c.diet || ',*' AS fits,
           row_number() OVER (PARTITION BY m.cook ORDER BY m.day, m."order") AS nth
    FROM main."meal plan" m, recipes r, cooks c
    WHERE r.id = m.recipe_id AND c.name = m.cook AND m.day >= date('now', '+2 hours', '-10 years')
- name: also_liked
  query: SELECT id, upper(substr(title, 1, 1)) || lower(substr(title, 2)) AS "Title" FROM recipes WHERE title IS NOT '' ORDER BY 2 LIMIT -1
  children:
    - name: similar
      parentLink: [recipe_id]
      query: |
        SELECT * FROM (SELECT a.recipe_id, b.recipe_id AS other, count(*) AS fans, dense_rank() OVER (PARTITION BY a.recipe_id ORDER BY count(*) DESC) AS place
                       FROM votes a JOIN votes b ON a.cook = b.cook AND a.recipe_id <> b.recipe_id WHERE a.up AND b.up GROUP BY 1, 2)
        WHERE place <= 3 ORDER BY place, other
