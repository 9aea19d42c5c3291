UPDATE "User" SET "displayName" = 'Zed', tz = 'America/Lima', email = 'ZED@x.example', "createdAt" = now() WHERE id = 1
UPDATE "User" SET blocked = ARRAY[2] WHERE id = 3
UPDATE regions SET name = '{"en":"EU"}' WHERE id = 1
UPDATE regions SET path = 'eu.it.paris' WHERE id = 3
UPDATE listings SET price_cents = 7000, title = 'Big house', rooms = '[{"kind":"attic","beds":4}]', spot = '(11,40)' WHERE id = 1
UPDATE listings SET host_id = 2, region_id = 4, reply_within = '100 years' WHERE id = 2
UPDATE amenities SET label = 'WLAN', sort = 9 WHERE code = 'wifi'
UPDATE listing_amenities SET listing_id = 3 WHERE code = 'oven'
UPDATE seasons SET during = '[2026-06-11,2027-03-02)', factor = 3 WHERE id = 1
UPDATE seasons SET region_id = 3, during = '[2020-01-01,2026-06-11)' WHERE id = 2
UPDATE bookings SET listing_id = 2, guest_id = 1, stay = '[2027-05-01,2027-05-02)' WHERE id = 1
UPDATE bookings SET state = CASE id WHEN 2 THEN 'requested' ELSE 'confirmed' END WHERE id IN (2, 4)
UPDATE reviews SET stars = 1, body = 'Bad', booking_id = 4 WHERE booking_id = 3
UPDATE billing.payments SET paid_on = '2026-08-01', booking_id = 3 WHERE id = 1
UPDATE messages SET recipient_id = 2, body = 'Yo' WHERE id = 3
UPDATE saved_searches SET words = 'sea', user_id = 1 WHERE id = 1
INSERT INTO "User" VALUES (4, 'Wu', 'wu@x.example', now(), 'UTC'); INSERT INTO regions VALUES (5, 'eu.it.rome', '{"en":"Rome"}'); INSERT INTO saved_searches VALUES (3, 4, 'hut', 9000)
INSERT INTO listings VALUES (4, 4, 5, 'Sea hut', '(1,44)', NULL, '[]', 100, 'EUR', DEFAULT, '1 day'); INSERT INTO amenities VALUES ('gym', 'Gym', 0); INSERT INTO listing_amenities VALUES (4, 'gym'), (4, 'gym')
INSERT INTO bookings VALUES (5, 4, 2, '[2027-04-01,2027-04-03)', 'done', now()); INSERT INTO seasons VALUES (3, 5, '[2027-04-02,)', 2); INSERT INTO reviews VALUES (5, 4, 'Ok')
INSERT INTO billing.payments VALUES (5, 5, 3, '2027-01-01'); INSERT INTO messages VALUES (4, 2, 1, 'Bye', now(), now())
DELETE FROM messages WHERE id IN (2, 3); DELETE FROM billing.payments WHERE id = 2; DELETE FROM reviews WHERE booking_id = 1; DELETE FROM listing_amenities WHERE listing_id = 4
DELETE FROM seasons WHERE id = 3; DELETE FROM amenities WHERE code = 'pool'; DELETE FROM regions WHERE id = 4; DELETE FROM bookings WHERE id = 3; DELETE FROM saved_searches WHERE id = 2
DELETE FROM listings WHERE id = 4; DELETE FROM "User" WHERE id = 3
