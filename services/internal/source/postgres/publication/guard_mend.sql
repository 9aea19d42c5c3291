DECLARE
  broken record;
  was text := current_setting('rootstream.mending', true);
BEGIN
  IF was = 'on' THEN
    RETURN;
  END IF;
  PERFORM set_config('rootstream.mending', 'on', true);
  FOR broken IN
    WITH RECURSIVE tree (pub, root, oid) AS (
      SELECT p.oid, r.prrelid, r.prrelid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
      WHERE starts_with(p.pubname, 'rootstream_') AND (p.pubupdate OR p.pubdelete)
      UNION ALL
      SELECT pub, root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
      WHERE c.relispartition)
    SELECT p.pubname, tree.root::regclass AS root, l.oid::regclass AS leaf,
      l.relreplident <> 'f' AND unsent.columns IS NULL AND (l.relreplident <> 'n' OR p.pubname ~ '^rootstream_.*_') AS mendable
    FROM tree JOIN pg_publication p ON p.oid = tree.pub JOIN pg_class l ON l.oid = tree.oid
    LEFT JOIN pg_index i ON i.indrelid = l.oid AND i.indisvalid AND i.indimmediate
      AND (l.relreplident = 'd' AND i.indisprimary OR l.relreplident = 'i' AND i.indisreplident),
    LATERAL (
      SELECT array_agg(attnum) AS columns FROM pg_attribute
      WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> ''
        AND (attgenerated = 'v' OR to_jsonb(p) ->> 'pubgencols' = 'n')) AS unsent
    WHERE l.relkind = 'r' AND l.relpersistence = 'p' AND CASE l.relreplident
      WHEN 'f' THEN unsent.columns IS NOT NULL
      ELSE i.indrelid IS NULL OR unsent.columns && i.indkey[0:i.indnkeyatts - 1] END
  LOOP
    BEGIN
      IF broken.mendable AND NOT EXISTS (
        SELECT FROM pg_publication_rel r WHERE to_jsonb(r) ->> 'prattrs' IS NOT NULL
          AND (r.prrelid = broken.leaf OR r.prrelid IN (SELECT relid FROM pg_partition_ancestors(broken.leaf)))
        UNION ALL
        SELECT FROM pg_publication p, pg_attribute
        WHERE to_jsonb(p) ->> 'pubgencols' = 'n' AND attrelid = broken.leaf AND NOT attisdropped AND attgenerated <> '')
      THEN
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', broken.leaf);
        RAISE WARNING '% is published for Rootstream and had no replica identity, so it now has REPLICA IDENTITY FULL', broken.leaf
          USING HINT = 'Once it has a primary key, REPLICA IDENTITY DEFAULT writes less WAL.';
        CONTINUE;
      END IF;
    EXCEPTION WHEN OTHERS THEN
      NULL;
    END;
    BEGIN
      EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', broken.pubname, broken.root);
      RAISE WARNING '% was taken out of publication %, which would have failed its updates and deletes', broken.root, broken.pubname
        USING HINT = 'Rootstream no longer follows it. See rootstream status.';
    EXCEPTION WHEN undefined_object OR insufficient_privilege THEN
      NULL;
    END;
  END LOOP;
  PERFORM set_config('rootstream.mending', coalesce(was, ''), true);
END
