UPDATE genres SET name = 'Nature' WHERE id = 1
UPDATE genres SET parent_id = 3 WHERE id = 2
UPDATE shows SET title = 'Low Orbit', slug = 'low', meta = '{"lang":"de","tags":["news","tech"]}', genre_id = 1 WHERE id = 1
UPDATE episodes SET published_at = datetime('now', '-1 day'), chapters = '[{"t":0,"title":"Cold open"}]' WHERE id = 4
UPDATE episodes SET show_id = 2, number = 7, seconds = 500, title = 'Moon II' WHERE id = 2
UPDATE people SET name = 'Zed' WHERE id = 1
UPDATE credits SET episode_id = 3 WHERE episode_id = 5 AND person_id = 3
UPDATE listeners SET handle = 'kitty', prefs = '{ "speed": 2 }' WHERE id = 'u1'
UPDATE subscriptions SET listener_id = 'u3' WHERE listener_id = 'u2' AND show_id = 1
UPDATE plays SET episode_id = 5, position = 10, played_at = unixepoch() WHERE listener_id = 'u1' AND episode_id = 1
UPDATE reviews SET show_id = 3, stars = 1 WHERE id = 2
UPDATE reviews SET reply_to = 3, listener_id = 'u2' WHERE id = 4
UPDATE playlists SET episode_ids = '[5,2,5]', owner_id = 'u3' WHERE id = 2
UPDATE follows SET followee_id = 'u3' WHERE follower_id = 'u1'
INSERT INTO genres VALUES (5, 4, 'Rovers'); INSERT INTO shows VALUES (4, 'rove', 'Rove', 5, 0, '{"tags":["mars"]}')
INSERT INTO episodes VALUES (6, 4, 1, 1, 'Wheels', 60, NULL, '2026-06-01 08:00:00'), (7, 1, 1, 5, 'Between', 70, NULL, '2026-06-02 08:00:00')
INSERT INTO people VALUES (4, 'Dan'); INSERT INTO credits VALUES (6, 4, 'host'), (1, 4, 'guest'); INSERT INTO listeners VALUES ('u4', 'ned', '{}')
INSERT INTO subscriptions VALUES ('u4', 4, '2026-07-01'); INSERT INTO follows VALUES ('u2', 'u4'); INSERT INTO playlists VALUES (3, 'u4', 'Mars', '[6]')
INSERT INTO plays SELECT id, 6, 5, unixepoch() FROM listeners; INSERT INTO reviews VALUES (5, 4, 'u4', 3, 'Fine', NULL), (6, 1, 'u4', 3, 'No', 1)
DELETE FROM plays WHERE listener_id = 'u2' AND position <> 100; DELETE FROM credits WHERE person_id = 2; DELETE FROM follows WHERE follower_id = 'u3'
DELETE FROM episodes WHERE id IN (5, 7); DELETE FROM reviews WHERE id IN (1, 4); DELETE FROM subscriptions WHERE listener_id = 'u3'
DELETE FROM genres WHERE id = 4; DELETE FROM people WHERE id = 1; DELETE FROM listeners WHERE id = 'u4'; DELETE FROM playlists WHERE id = 1
DELETE FROM shows WHERE id = 4
