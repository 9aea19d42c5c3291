-- Describes the tables named by $1 (schemas, empty for the search path) and $2.
-- It takes no lock on them, so it never waits behind somebody's ALTER TABLE.
SELECT (
  SELECT json_build_object(
    'oid', c.oid::int8,
    'name', json_build_object('schema', n.nspname, 'name', c.relname),
    'kind', c.relkind,
    'owner', pg_get_userbyid(c.relowner),
    'owned', pg_has_role(c.relowner, 'USAGE'),
    'rowSecurity', row_security_active(c.oid),
    'rule', (SELECT xmin::text FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1'),
    'guarded', {guarded},
    'guardInstallable', {guardInstallable},
    'inherited', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),

    'columns', (
      SELECT json_agg(json_build_object(
        'number', a.attnum,
        'name', a.attname,
        'type', json_build_object('oid', a.atttypid::int8, 'modifier', a.atttypmod),
        'collation', CASE WHEN a.attcollation NOT IN (0, 100) THEN a.attcollation::regcollation::text END,
        'notNull', a.attnotnull,
        'version', a.xmin::text,
        -- Options that begin with pg_ are the server's own, and no setting of the column.
        'settings', left(md5(concat(a.attnotnull, a.atthasdef, a.atthasmissing, a.attstattarget, a.attstorage, a.attidentity,
          a.attcollation, a.attacl,
          (SELECT array_agg(option) FROM unnest(a.attoptions) option WHERE NOT starts_with(option, 'pg_')))), 8),
        'layout', (SELECT min(option) FROM unnest(a.attoptions) option WHERE starts_with(option, 'pg_attver=')),
        'expression', CASE WHEN a.attgenerated = 'v' THEN (
          SELECT left(md5(adbin::text), 8) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum) END,
        'labels', made_of.labels,
        'typeVersion', made_of.version,
        'generated', a.attgenerated <> '',
        'virtual', a.attgenerated = 'v') ORDER BY a.attnum)
      FROM pg_attribute a LEFT JOIN LATERAL (
        -- An array, a domain or a range depends on the type that it is made of.
        WITH RECURSIVE part (oid) AS (
          SELECT a.atttypid
          UNION
          SELECT unnest(
            ARRAY(SELECT refobjid FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND refclassid = classid) ||
            ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))
          FROM part JOIN pg_type t USING (oid))
        SELECT concat(fields.numbers, enums.labels) AS labels, left(md5(concat(fields.versions, '/', enums.versions)), 8) AS version
        FROM (
          SELECT left(md5(string_agg(f.attnum::text, ' ' ORDER BY t.oid, f.attnum) FILTER (WHERE NOT f.attisdropped)), 8) AS numbers,
            string_agg(f.xmin::text, ' ' ORDER BY t.oid, f.attnum) AS versions
          FROM part JOIN pg_type t USING (oid) JOIN pg_attribute f ON f.attrelid = t.typrelid AND f.attnum > 0) AS fields, (
          SELECT string_agg(left(md5(e.enumlabel), 8), '' ORDER BY e.oid) AS labels,
            string_agg(e.xmin::text, ' ' ORDER BY e.oid) AS versions
          FROM part JOIN pg_enum e ON e.enumtypid = part.oid) AS enums
        WHERE a.atttypid >= 16384 OFFSET 0) AS made_of ON true
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),

    'indexes', (
      SELECT json_agg(json_build_object(
        'oid', i.indexrelid::int8,
        'primary', i.indisprimary,
        'unique', i.indisunique,
        'deferrable', NOT i.indimmediate,
        'columns', ARRAY(
          SELECT coalesce(a.attname, '') FROM generate_series(0, i.indnkeyatts - 1) k
          LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[k] ORDER BY k)) ORDER BY i.indexrelid)
      FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL),

    'foreignKeys', (
      SELECT json_agg(json_build_object(
        'name', f.conname,
        'table', json_build_object('schema', fn.nspname, 'name', fc.relname),
        'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = f.conrelid AND attnum = ANY (f.conkey) ORDER BY array_position(f.conkey, attnum)),
        'references', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = f.confrelid AND attnum = ANY (f.confkey) ORDER BY array_position(f.confkey, attnum))
        ) ORDER BY f.conname)
      FROM pg_constraint f JOIN pg_class fc ON fc.oid = f.confrelid JOIN pg_namespace fn ON fn.oid = fc.relnamespace
      WHERE f.conrelid = c.oid AND f.contype = 'f' AND (f.conparentid = 0 OR c.relispartition)),

    'leaves', (
      WITH RECURSIVE tree (oid, attachment) AS (
        SELECT c.oid, ''
        UNION ALL
        SELECT h.inhrelid, tree.attachment || '/' || h.xmin::text FROM tree JOIN pg_inherits h ON h.inhparent = tree.oid WHERE c.relkind = 'p')
      SELECT json_agg(json_build_object(
        'oid', l.oid::int8,
        'name', json_build_object('schema', ln.nspname, 'name', l.relname),
        'attachment', tree.attachment,
        'version', l.xmin::text,
        'file', l.relfilenode::text,
        'toast', l.reltoastrelid::int8,
        'rows', CASE WHEN l.reltuples > 0 THEN l.reltuples::int8 ELSE pg_stat_get_live_tuples(l.oid) END,
        'logged', l.relkind = 'r' AND l.relpersistence = 'p',
        'full', l.relreplident = 'f',
        'alterable', pg_has_role(l.relowner, 'USAGE') AND has_schema_privilege(ln.oid, 'USAGE'),
        -- The index of an identity may have been dropped.
        'setting', CASE l.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' WHEN 'd' THEN 'DEFAULT' ELSE coalesce((
          SELECT 'USING INDEX ' || quote_ident(x.relname) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
          WHERE i.indrelid = l.oid AND i.indisreplident), '') END,
        'constraints', (
          SELECT json_agg(json_build_object(
            'index', x.relname,
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = l.oid AND attnum = ANY (u.conkey))) ORDER BY u.oid)
          FROM pg_constraint u JOIN pg_index i ON i.indexrelid = u.conindid JOIN pg_class x ON x.oid = u.conindid
          WHERE l.relreplident = 'd' AND u.conrelid = l.oid AND u.contype = 'u' AND i.indisunique AND i.indisvalid AND i.indimmediate
            AND NOT EXISTS (
              SELECT FROM pg_attribute WHERE attrelid = l.oid AND attnum = ANY (u.conkey) AND (NOT attnotnull OR attgenerated <> ''))),
        'looseIndex', (
          SELECT json_build_object('oid', x.oid::int8, 'name', x.relname, 'fitsConstraint', NOT EXISTS (
            SELECT FROM generate_series(0, i.indnkeyatts - 1) k JOIN pg_opclass o ON o.oid = i.indclass[k]
            JOIN pg_attribute a ON a.attrelid = l.oid AND a.attnum = i.indkey[k]
            WHERE i.indoption[k] <> 0 OR NOT o.opcdefault OR i.indcollation[k] <> a.attcollation))
          FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
          WHERE l.relreplident = 'i' AND i.indrelid = l.oid AND i.indisreplident AND NOT x.relispartition
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = l.oid AND conindid = x.oid AND contype IN ('p', 'u'))),
        'identity', ARRAY(
          SELECT a.attname FROM pg_index i
          JOIN pg_attribute a ON a.attrelid = l.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
          WHERE i.indrelid = l.oid AND i.indisvalid AND i.indimmediate
            AND (l.relreplident = 'd' AND i.indisprimary OR l.relreplident = 'i' AND i.indisreplident)
          ORDER BY a.attname)) ORDER BY l.oid)
      FROM tree JOIN pg_class l ON l.oid = tree.oid JOIN pg_namespace ln ON ln.oid = l.relnamespace WHERE l.relkind <> 'p'),

    -- A column list leaves columns out, and from 18 on so does a publication without generated columns.
    'narrow', ARRAY(
      WITH RECURSIVE below (oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid),
        above (oid) AS (SELECT c.oid UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid),
        family (oid) AS (TABLE below UNION TABLE above),
        member AS (
          -- OFFSET makes it seek. A join would read every published table for each table that is described.
          SELECT r.* FROM family, LATERAL (
            SELECT prpubid, to_jsonb(r) ->> 'prattrs' IS NOT NULL AS listed
            FROM pg_publication_rel r WHERE prrelid = family.oid OFFSET 0) r)
      SELECT p.pubname FROM pg_publication p
      WHERE (p.pubupdate OR p.pubdelete) AND CASE
        WHEN p.oid IN (SELECT prpubid FROM member WHERE listed) THEN true
        WHEN NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped) THEN false
        ELSE to_jsonb(p) ->> 'pubgencols' = 'n' AND (p.puballtables OR p.oid IN (SELECT prpubid FROM member) OR p.oid IN (
          -- Older servers lack the catalog of published schemas, so its entries are found by what they depend on.
          SELECT publication.refobjid FROM family JOIN pg_class f USING (oid)
          JOIN pg_depend entry ON entry.refclassid = 'pg_namespace'::regclass AND entry.refobjid = f.relnamespace
            AND entry.classid = to_regclass('pg_catalog.pg_publication_namespace')
          JOIN pg_depend publication ON (publication.classid, publication.objid) = (entry.classid, entry.objid)
            AND publication.refclassid = 'pg_publication'::regclass)) END
      ORDER BY 1),

    'otherSubscribers', EXISTS (SELECT FROM pg_publication WHERE NOT starts_with(pubname, 'rootstream_')) OR EXISTS (
      SELECT FROM pg_replication_slots WHERE database = current_database() AND NOT starts_with(slot_name, 'rootstream_')),

    -- Only a publication that sends every change, whole, counts. Older servers lack two of the columns.
    'publications', (
      SELECT json_object_agg(p.pubname, r.oid || '/' || p.xmin::text)
      FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
      WHERE r.prrelid = c.oid AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL))

  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relname = wanted.name::name AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND CASE wanted.schema WHEN '' THEN pg_table_is_visible(c.oid) ELSE n.nspname = wanted.schema::name END)
-- The subqueries hide the lists' lengths from the planner, so that it keeps one plan. Planning costs many times what one table does.
FROM unnest((SELECT $1::text[]), (SELECT $2::text[])) WITH ORDINALITY AS wanted (schema, name, place)
ORDER BY wanted.place
