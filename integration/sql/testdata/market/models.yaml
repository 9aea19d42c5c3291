- name: listing_index
  query: |
    -- feeds the search box
    select l.id, slugify(unaccent(l.title)) || '-' || l.id as slug, l.price, json_build_object('lon', spot[0], 'lat', spot[1]) as geo,
           hstore_to_jsonb(coalesce(attrs, '')) attrs, u."displayName" as "hostName",
           (select sum((r ->> 'beds')::int) from jsonb_array_elements(l.rooms) r) beds,
           coalesce(am.list, '{}') as amenities
    from listings as l
    inner join public."User" u on (u.id = l.host_id)
    left join (select listing_id, array_agg(label order by sort nulls last) list from listing_amenities natural join amenities group by listing_id) am on am.listing_id = l.id
  children:
    - name: room_list
      parentLink: [listing_id]
      query: select l.id listing_id, r.* from listings l, jsonb_to_recordset(l.rooms) as r(kind text, beds int) order by kind
- name: region_page
  query: |
    SELECT r.id, coalesce(r.name->>'fr', r.name->>'en') AS name, nlevel(r.path) AS depth,
           (SELECT string_agg(a.name->>'en', ' / ' ORDER BY nlevel(a.path)) FROM regions a WHERE a.path @> r.path) AS crumbs,
           (SELECT count(*) FROM listings l JOIN regions d ON d.id = l.region_id WHERE d.path <@ r.path) AS listings
    FROM regions r
- name: calendar
  query: SELECT id, title FROM listings
  children:
    - name: booked_nights
      parentLink: [listing_id]
      query: |
        SELECT b.listing_id, d::date AS night, round(l.price * coalesce(s.factor, 1), 2) AS price
        FROM confirmed b JOIN listings l ON l.id = b.listing_id
        CROSS JOIN generate_series(lower(b.stay), upper(b.stay) - 1, '1 day') d
        LEFT JOIN seasons s ON s.region_id = l.region_id AND s.during @> d::date
        ORDER BY d
- name: host_inbox
  query: SELECT id, "displayName" FROM "User" u WHERE id IN (SELECT host_id FROM listings)
  children:
    - name: requests
      parentLink: [host_id]
      query: |
        SELECT l.host_id, b.id, b.requested_at + l.reply_within < now() AS overdue,
               to_char(b.requested_at AT TIME ZONE h.tz, 'DD Mon YYYY HH24:MI') AS local_time
        FROM bookings b JOIN listings l ON l.id = b.listing_id JOIN "User" h ON h.id = l.host_id
        WHERE b.state = 'requested' ORDER BY b.requested_at
- name: conversations
  key: [a, b]
  query: |
    SELECT least(sender_id, recipient_id) AS a, greatest(sender_id, recipient_id) AS b, count(*)::int AS messages,
           (array_agg(body ORDER BY sent_at DESC))[1] AS last_message, bool_or(read_at IS NULL) AS unread
    FROM messages GROUP BY 1, 2
- name: host_earnings
  query: SELECT u.id, lower(u.email) AS email, md5(u.email::text) AS avatar FROM "User" u
  children:
    - name: totals
      parentLink: [host_id]
      query: |
        SELECT l.host_id, extract(year FROM p.paid_on)::int AS year, extract(quarter FROM p.paid_on)::int AS quarter, sum(p.amount) AS amount
        FROM billing.payments p JOIN bookings b ON b.id = p.booking_id JOIN listings l ON l.id = b.listing_id
        GROUP BY l.host_id, ROLLUP (2, 3) ORDER BY year NULLS LAST, quarter NULLS LAST
- name: booking_api
  query: |
    WITH paid AS MATERIALIZED (SELECT booking_id, sum(amount) AS paid FROM billing.payments GROUP BY booking_id)
    SELECT b.id, lower(b.stay) AS check_in, row_to_json(g.*) AS guest, x.due - coalesce(paid.paid, 0) AS balance, s.label,
           CASE WHEN b.stay @> current_date THEN 'staying' WHEN upper(b.stay) <= current_date THEN 'past' ELSE 'upcoming' END AS phase
    FROM bookings b
    JOIN (VALUES ('requested', 'Waiting'), ('confirmed', 'Booked'), ('done', 'Finished')) s (state, label) USING (state)
    JOIN (SELECT id, "displayName" FROM "User") g ON g.id = b.guest_id
    JOIN listings l ON l.id = b.listing_id
    LEFT JOIN paid ON paid.booking_id = b.id,
    LATERAL (SELECT l.price * (upper(b.stay) - lower(b.stay)) AS due) x
- name: search_alerts
  query: SELECT s.id, s.words, u.email::text FROM saved_searches s JOIN "User" u ON u.id = s.user_id
  children:
    - name: matches
      parentLink: [search_id]
      limit: 5
      query: |
        SELECT s.id AS search_id, l.id, l.title FROM saved_searches s
        JOIN listings l ON (l.title ILIKE '%' || s.words || '%' OR s.words <% l.title) AND l.price_cents <= coalesce(s.max_cents, 2147483647)
        JOIN "User" u ON u.id = s.user_id WHERE l.host_id <> ALL (u.blocked) ORDER BY l.price_cents
- name: listing_reviews
  query: |
    SELECT l.id, st.*, l.price > avg(l.price) OVER (PARTITION BY l.host_id) AS above_hosts_average
    FROM listings l LEFT JOIN LATERAL (
      SELECT count(*) AS n, round(avg(stars), 1) AS stars, mode() WITHIN GROUP (ORDER BY stars) AS usual,
             coalesce(jsonb_agg(jsonb_strip_nulls(to_jsonb(r) - 'booking_id') ORDER BY r.booking_id) FILTER (WHERE r.body IS NOT NULL), '[]'::jsonb) AS texts
      FROM reviews r WHERE r.booking_id = ANY (ARRAY(SELECT id FROM bookings WHERE listing_id = l.id))) st ON TRUE
  children:
    - name: histogram
      parentLink: [listing_id]
      query: |
        SELECT l.id AS listing_id, s AS stars, count(r.*) AS n FROM listings l CROSS JOIN generate_series(1, 5) s
        LEFT JOIN (bookings b JOIN reviews r ON r.booking_id = b.id) ON b.listing_id = l.id AND r.stars = s GROUP BY l.id, s ORDER BY s DESC
- name: guest_trips
  query: |
    (SELECT u.id, u."displayName" AS name, n.stay::text AS next_stay, u."createdAt" >= date_trunc('year', now()) - make_interval(years => 1) AS recent,
            extract(year FROM age(u."createdAt")) >= 1 AS veteran
     FROM "User" u LEFT JOIN bookings n ON n.id = (SELECT id FROM bookings WHERE guest_id = u.id AND lower(stay) > CURRENT_DATE ORDER BY lower(stay) FETCH FIRST ROW ONLY))
  children:
    - name: nearby
      parentLink: [guest_id]
      query: |
        SELECT DISTINCT b.guest_id, n.title FROM confirmed b JOIN listings l ON l.id = b.listing_id
        JOIN LATERAL (SELECT title FROM listings o WHERE o.id != l.id AND o.currency = l.currency ORDER BY o.spot <-> l.spot LIMIT 1) n ON true
