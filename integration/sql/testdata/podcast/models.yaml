- name: show_page
  query: |
    select s.*, s.meta ->> '$.lang' as lang, ifnull(r.rating, 0) rating, r.votes,
           (select count(*) from subscriptions where show_id = s.id) subscribers
    from shows s left join show_ratings r on r.show_id = s.id
    order by s.title collate nocase
  children:
    - name: latest
      parentLink: [show_id]
      limit: 2
      query: select id, show_id, title, time(seconds, 'unixepoch') as length from published order by published_at desc
    - name: tags
      parentLink: [show_id]
      value: tag
      query: select shows.id as show_id, j.value as tag from shows, json_each(shows.meta, '$.tags') j
- name: episode_search
  query: |
    SELECT e.id, printf('S%02dE%02d', season, number) AS code, e.title, s.title AS show,
           group_concat(DISTINCT p.name ORDER BY p.name) AS people,
           e.published_at > datetime('now', '-90 days') AS is_new
    FROM published e JOIN shows s ON s.id = e.show_id
    LEFT JOIN credits c ON c.episode_id = e.id LEFT JOIN people p ON p.id = c.person_id
    GROUP BY e.id
  children:
    - name: chapter_list
      parentLink: [episode_id]
      query: SELECT e.id AS episode_id, c.key AS n, json_extract(c.value, '$.title') AS title FROM episodes e, json_each(e.chapters) c ORDER BY c.key
- name: episode_nav
  query: |
    SELECT id, title, lag(id) OVER w AS previous_id, lead(id) OVER w AS next_id,
           (SELECT count(DISTINCT listener_id) FROM plays WHERE episode_id = episodes.id) AS listeners
    FROM episodes WHERE published_at NOTNULL
    WINDOW w AS (PARTITION BY show_id ORDER BY season, number)
- name: listener_home
  query: SELECT id, handle, json(prefs) AS prefs FROM listeners
  children:
    - name: continue_listening
      parentLink: [listener_id]
      query: |
        SELECT p.listener_id, p.episode_id, e.title, p.position, datetime(max(p.played_at), 'unixepoch') AS last_played
        FROM plays p JOIN episodes e ON e.id = p.episode_id GROUP BY p.listener_id, p.episode_id HAVING p.position < e.seconds ORDER BY last_played DESC
    - name: unplayed
      parentLink: [listener_id]
      limit: 10
      query: |
        SELECT sub.listener_id, e.id AS episode_id, e.title FROM subscriptions sub JOIN published e USING (show_id)
        WHERE e.id NOT IN (SELECT episode_id FROM plays WHERE plays.listener_id = sub.listener_id) ORDER BY e.published_at DESC
- name: playlist_api
  query: |
    SELECT pl.id, pl.name, l.handle AS owner,
           (SELECT total(seconds) FROM episodes WHERE id IN (SELECT value FROM json_each(pl.episode_ids))) AS seconds
    FROM playlists pl JOIN listeners l ON l.id = pl.owner_id
  children:
    - name: items
      parentLink: [playlist_id]
      query: SELECT pl.id AS playlist_id, j.key + 1 AS position, e.title, s.title AS show FROM playlists pl JOIN json_each(pl.episode_ids) j JOIN episodes e ON e.id = j.value JOIN shows s ON s.id = e.show_id ORDER BY position
- name: person_page
  query: |
    SELECT p.id, p.name,
           (SELECT json_group_array(json_object('show', title, 'episodes', n)) FROM
              (SELECT s.title, count(*) n FROM credits c JOIN episodes e ON e.id = c.episode_id JOIN shows s ON s.id = e.show_id WHERE c.person_id = p.id GROUP BY s.id ORDER BY n DESC, s.title)) AS shows
    FROM people p
  children:
    - name: worked_with
      parentLink: [person_id]
      value: name
      query: SELECT DISTINCT a.person_id, o.name FROM credits a JOIN credits b ON b.episode_id = a.episode_id AND b.person_id != a.person_id JOIN people o ON o.id = b.person_id ORDER BY o.name
- name: genre_browse
  query: |
    WITH RECURSIVE sub(root, id) AS (SELECT id, id FROM genres UNION SELECT sub.root, g.id FROM genres g, sub WHERE g.parent_id = sub.id)
    SELECT g.id, g.name, count(s.id) AS shows FROM genres g JOIN sub ON sub.root = g.id LEFT JOIN shows s ON s.genre_id = sub.id GROUP BY g.id
  children:
    - name: breadcrumbs
      parentLink: [genre_id]
      query: |
        WITH RECURSIVE up AS (SELECT id AS genre_id, id AS crumb_id, parent_id, name, 0 AS depth FROM genres
                              UNION ALL SELECT up.genre_id, g.id, g.parent_id, g.name, depth + 1 FROM up JOIN genres g ON g.id = up.parent_id)
        SELECT genre_id, crumb_id, name FROM up ORDER BY depth DESC
- name: top_charts
  refreshAllOn: [plays, episodes, shows]
  query: |
    SELECT s.slug, s.title, count(*) AS plays
    FROM plays p JOIN episodes e ON e.id = p.episode_id JOIN shows s ON s.id = e.show_id
    WHERE p.played_at >= unixepoch('now', '-90 days')
    GROUP BY s.slug ORDER BY plays DESC, s.slug LIMIT 2
- name: review_threads
  query: SELECT r.id, r.stars, coalesce(r.body, '') AS body, l.handle, EXISTS (SELECT 1 FROM subscriptions s WHERE s.listener_id = r.listener_id AND s.show_id = r.show_id) AS subscriber FROM reviews r JOIN listeners l ON l.id = r.listener_id WHERE r.reply_to IS NULL
  children:
    - name: replies
      parentLink: [reply_to]
      query: SELECT r.id, r.reply_to, r.body, (SELECT handle FROM listeners WHERE id = r.listener_id) AS handle FROM reviews r ORDER BY r.id
- name: social_profile
  query: |
    SELECT l.id, '@' || handle AS handle, count(*) FILTER (WHERE f.followee_id = l.id) AS followers, count(*) FILTER (WHERE f.follower_id = l.id) AS following
    FROM listeners l LEFT JOIN follows f ON f.follower_id = l.id OR f.followee_id = l.id GROUP BY 1
  children:
    - name: mutuals
      parentLink: [follower_id]
      value: followee_id
      query: SELECT follower_id, followee_id FROM follows INTERSECT SELECT followee_id, follower_id FROM follows
    - name: suggested
      parentLink: [listener_id]
      query: |
        SELECT f.follower_id AS listener_id, s.show_id FROM follows f JOIN subscriptions s ON s.listener_id = f.followee_id
        EXCEPT SELECT listener_id, show_id FROM subscriptions
