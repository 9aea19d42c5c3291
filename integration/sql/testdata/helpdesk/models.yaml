- name: ticket_search
  query: |
    SELECT t.*, o.name AS organization, t.custom_fields->>'product' AS product,
           (SELECT count(*) FROM comments c WHERE c.ticket_id = t.id AND c.is_public) AS comment_count,
           ARRAY(SELECT g.name FROM ticket_tags tt JOIN tags g ON g.id = tt.tag_id WHERE tt.ticket_id = t.id ORDER BY 1) AS tags
    FROM tickets t JOIN organizations o ON o.id = t.organization_id
    ORDER BY t.created_at DESC
  children:
    - name: comments
      parentLink: [ticket_id]
      query: SELECT c.id, c.ticket_id, c.body, u.full_name AS author FROM comments c LEFT JOIN active_users u ON u.id = c.author_id WHERE c.is_public ORDER BY c.created_at
      children:
        - name: attachments
          parentLink: [owner_id]
          query: SELECT id, owner_id, filename, pg_size_pretty(bytes) AS size FROM attachments WHERE owner_type = 'Comment'
    - name: assignee
      cardinality: ONE
      parentLink: [assignee_id]
      query: SELECT id AS assignee_id, full_name, email FROM active_users
- name: ticket_inbox
  query: |
    SELECT t.id, t.subject, t.status::text, t.created_at + s.respond_within AS due_at,
           last.body AS last_message, last.author,
           (SELECT jsonb_agg(jsonb_build_object('id', u.id, 'email', u.email) ORDER BY u.id) FROM users u WHERE u.id = ANY (t.cc_ids)) AS cc
    FROM open_tickets t
    JOIN organizations o ON o.id = t.organization_id
    LEFT JOIN sla_policies s ON (s.plan, s.priority) = (o.plan, t.priority)
    LEFT JOIN LATERAL (SELECT c.body, u.email AS author FROM comments c JOIN users u ON u.id = c.author_id WHERE c.ticket_id = t.id ORDER BY c.created_at DESC, c.id DESC LIMIT 1) last ON true;
- name: organization_health
  query: |
    WITH stats AS (
      SELECT organization_id, count(*) AS total, count(*) FILTER (WHERE status IN ('new','open')) AS open,
             percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM solved_at - created_at)) AS median_seconds
      FROM tickets GROUP BY 1
    ), csat AS (
      SELECT t.organization_id, round(avg(score), 2) AS csat FROM ratings r JOIN tickets t ON t.id = r.ticket_id GROUP BY t.organization_id
    )
    SELECT o.id, o.name, o.settings #>> '{locale}' AS locale, coalesce(total, 0) AS total, open, median_seconds, csat.csat,
           EXISTS (SELECT FROM tickets t WHERE t.organization_id = o.id AND t.created_at > now() - interval '90 days') AS active
    FROM organizations o LEFT JOIN stats ON stats.organization_id = o.id LEFT JOIN csat ON csat.organization_id = o.id
  children:
    - name: domains
      parentLink: [organization_id]
      value: domain
      query: SELECT id AS organization_id, unnest(domains) AS domain FROM organizations
    - name: recent_tickets
      parentLink: [organization_id]
      limit: 2
      query: SELECT id, organization_id, subject FROM tickets ORDER BY created_at DESC
- name: article_search
  query: |
    WITH RECURSIVE tree AS (
      SELECT id, name::text AS path, ARRAY[id] AS ids FROM categories WHERE parent_id IS NULL
      UNION ALL
      SELECT c.id, tree.path || ' > ' || c.name, tree.ids || c.id FROM categories c JOIN tree ON c.parent_id = tree.id
    )
    SELECT a.id, a.title, left(a.body, 200) AS excerpt, a.labels, tree.path AS breadcrumb, tree.ids AS category_ids,
           to_tsvector('english', a.title || ' ' || a.body)::text AS tsv
    FROM articles a JOIN tree ON tree.id = a.category_id
    WHERE a.published_at <= now()
  children:
    - name: related
      parentLink: [article_id]
      limit: 3
      query: SELECT a.id AS article_id, b.id AS related_id, b.title FROM articles a JOIN articles b ON a.labels && b.labels AND a.id <> b.id ORDER BY b.views DESC
- name: agent_leaderboard
  refreshAllOn: [public.users, public.tickets, public.ratings]
  query: |
    SELECT u.id, u.email, count(t.id) AS solved, avg(r.score)::numeric(3,2) AS csat,
           rank() OVER (ORDER BY count(t.id) DESC) AS position
    FROM users u
    LEFT JOIN tickets t ON t.assignee_id = u.id AND t.solved_at >= current_date - 30
    LEFT JOIN ratings r ON r.ticket_id = t.id
    WHERE u.role = 'agent'
    GROUP BY u.id
  children:
    - name: teams
      parentLink: [user_id]
      value: name
      query: SELECT m.user_id, t.name FROM team_members m JOIN teams t ON t.id = m.team_id ORDER BY t.name
- name: ticket_timeline
  query: SELECT id, subject FROM tickets
  children:
    - name: timeline
      parentLink: [ticket_id]
      query: |
        SELECT 'comment' AS kind, id, ticket_id, body AS text, created_at AS at FROM comments
        UNION ALL
        SELECT 'status', id, ticket_id, to_status::text, happened_at FROM ticket_events
        ORDER BY at
    - name: durations
      parentLink: [ticket_id]
      query: SELECT id, ticket_id, to_status, lead(happened_at) OVER w - happened_at AS lasted FROM ticket_events WINDOW w AS (PARTITION BY ticket_id ORDER BY happened_at)
    - name: latest_event
      cardinality: ONE
      parentLink: [ticket_id]
      query: SELECT DISTINCT ON (ticket_id) * FROM ticket_events ORDER BY ticket_id, happened_at DESC
- name: user_profile
  query: |
    SELECT u.id, u.full_name, to_jsonb(o) - 'settings' AS organization,
           (SELECT min(x.name) FROM organizations x WHERE split_part(u.email, '@', 2) = ANY (x.domains)) AS organization_by_domain,
           (WITH RECURSIVE up AS (SELECT m.id, m.manager_id, m.email, 1 AS depth FROM users m WHERE m.id = u.manager_id
                                  UNION ALL SELECT m.id, m.manager_id, m.email, depth + 1 FROM users m JOIN up ON m.id = up.manager_id)
            SELECT array_agg(email ORDER BY depth) FROM up) AS managers
    FROM active_users u LEFT JOIN organizations o ON o.id = u.organization_id
  children:
    - name: involved_in
      parentLink: [user_id]
      query: SELECT u.id AS user_id, t.id AS ticket_id, t.subject FROM users u JOIN tickets t ON u.id IN (t.requester_id, t.assignee_id) OR t.cc_ids @> ARRAY[u.id]
- name: team_dashboard
  query: |
    SELECT tm.id, tm.name,
           (SELECT jsonb_object_agg(status, n) FROM (SELECT status, count(*) n FROM tickets WHERE team_id = tm.id GROUP BY status) s) AS by_status,
           (SELECT json_agg(m ORDER BY m.email) FROM (SELECT email, is_lead FROM team_members JOIN users ON users.id = user_id WHERE team_id = tm.id) m) AS members
    FROM teams tm
  children:
    - name: weekly
      parentLink: [team_id]
      query: SELECT team_id, date_trunc('week', created_at)::date AS week, count(*) AS created FROM tickets GROUP BY 1, 2 ORDER BY 2
- name: global_search
  key: [doc_id]
  query: |
    SELECT 'ticket:' || t.id AS doc_id, 'ticket' AS type, t.subject AS title, string_agg(c.body, E'\n' ORDER BY c.id) AS content
    FROM tickets t LEFT JOIN comments c ON c.ticket_id = t.id GROUP BY t.id
    UNION ALL
    SELECT 'article:' || id, 'article', title, body FROM articles WHERE published_at IS NOT NULL
    UNION ALL
    SELECT format('user:%s', id), 'user', full_name, email FROM active_users
- name: tag_page
  refreshAllOn: [public.tickets]
  query: |
    SELECT g.id, g.name, count(tt.*) AS uses,
           round(100.0 * count(tt.*) / nullif((SELECT count(*) FROM tickets), 0), 1) AS percent_of_tickets
    FROM tags g LEFT JOIN ticket_tags tt ON tt.tag_id = g.id GROUP BY g.id, g.name
  children:
    - name: often_with
      parentLink: [tag_id]
      limit: 5
      query: |
        SELECT a.tag_id, g.name, count(*) AS together FROM ticket_tags a JOIN ticket_tags b USING (ticket_id) JOIN tags g ON g.id = b.tag_id
        WHERE a.tag_id <> b.tag_id GROUP BY a.tag_id, g.name ORDER BY together DESC, g.name
    - name: field_values
      parentLink: [tag_id]
      query: SELECT DISTINCT tt.tag_id, f.key, f.value FROM ticket_tags tt JOIN tickets t ON t.id = tt.ticket_id, jsonb_each_text(t.custom_fields) f
