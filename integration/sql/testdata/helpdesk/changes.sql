UPDATE organizations SET name = 'Acme Ltd', settings = '{"locale":"nl"}', domains = '{acme.example,globex.example}' WHERE id = 1
UPDATE organizations SET plan = 'pro', domains = '{desk.example}' WHERE id = 2
UPDATE users SET email = 'anna@desk.example', first_name = 'Anna' WHERE id = 1
UPDATE users SET manager_id = 1, organization_id = 3 WHERE id = 3
UPDATE users SET deleted_at = CASE WHEN deleted_at IS NULL THEN now() END, email = 'x' || email WHERE id IN (2, 6)
UPDATE teams SET name = 'Accounts' WHERE id = 2
UPDATE team_members SET team_id = 1, is_lead = true WHERE user_id = 3
UPDATE sla_policies SET respond_within = '2 hours' WHERE plan = 'pro' AND priority = 1
UPDATE sla_policies SET priority = 3 WHERE priority = 2
UPDATE tickets SET status = 'solved', solved_at = now(), assignee_id = 3, custom_fields = '{"product":"app"}' WHERE id = 1
UPDATE tickets SET organization_id = 3, team_id = 1, cc_ids = '{1,6}', created_at = now() - interval '9 days' WHERE id = 3
UPDATE comments SET ticket_id = 3 WHERE id IN (1, 2)
UPDATE comments SET is_public = NOT is_public, author_id = 1, body = 'Edited' WHERE id IN (2, 3)
UPDATE attachments SET owner_type = 'Comment', owner_id = 4, bytes = bytes * 1000
UPDATE tags SET name = 'urgent' WHERE id = 3
UPDATE ticket_tags SET ticket_id = 4 WHERE ticket_id = 2 AND tag_id = 2
UPDATE ticket_events SET ticket_id = 2, to_status = 'pending' WHERE id = 2
UPDATE ratings SET ticket_id = 1, score = 1 WHERE ticket_id = 4
UPDATE categories SET name = 'Support' WHERE id = 1
UPDATE categories SET parent_id = 4 WHERE id = 2
UPDATE articles SET labels = '{billing,password}', views = 500, category_id = 1 WHERE id = 3
UPDATE articles SET published_at = CASE id WHEN 4 THEN now() - interval '1 day' END, title = title || '!' WHERE id IN (1, 4)
INSERT INTO organizations VALUES (4, 'Hooli', '{acme.test}', 'max'); INSERT INTO users VALUES (7, 4, 'gus@acme.test', 'Gus', 'Oh', 'agent', 3)
INSERT INTO teams VALUES (3, 'Sales'); INSERT INTO team_members VALUES (3, 7), (1, 2)
INSERT INTO tickets VALUES (5, 4, 7, 7, 3, 'Quote', 'open', 1, ARRAY[4], '{"seats":9}', now(), NULL)
INSERT INTO sla_policies VALUES ('max', 1, '10 minutes'); INSERT INTO ratings VALUES (3, 4); INSERT INTO tags VALUES (4, 'sales')
INSERT INTO comments VALUES (6, 5, 7, 'Hello', true, now()); INSERT INTO ticket_tags VALUES (5, 4), (5, 1)
INSERT INTO attachments VALUES (gen_random_uuid(), 'Comment', 6, 'quote.pdf', 7); INSERT INTO ticket_events VALUES (4, 1, 3, 'solved', now())
INSERT INTO categories VALUES (5, 3, 'Keys'); INSERT INTO articles VALUES (5, 5, 7, 'Passkeys', 'Use one', ARRAY['password'], 9, '2020-01-01')
DELETE FROM comments WHERE id = 2; DELETE FROM attachments WHERE owner_id = 4; DELETE FROM ticket_events WHERE id = 3
DELETE FROM tags WHERE id = 1; DELETE FROM sla_policies WHERE priority = 3; DELETE FROM team_members WHERE user_id = 1
DELETE FROM tickets WHERE id IN (2, 5)
DELETE FROM articles WHERE id = 5; DELETE FROM categories WHERE id = 5; DELETE FROM ratings WHERE ticket_id = 1
DELETE FROM team_members WHERE user_id = 7; DELETE FROM teams WHERE id = 3; DELETE FROM users WHERE id = 7; DELETE FROM organizations WHERE id = 4
