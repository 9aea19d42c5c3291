package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// A login cannot see an object until it is granted something on it, and cannot see a change table until
// that is created. So the grant script looks them up when the DBA runs it. Names enter the script as
// strings, and enter the statements that it builds through QUOTENAME.

// A followScript is the part of the grant script that is specific to CDC or to Change Tracking.
type followScript struct {
	// before are statements for the whole database.
	before []string
	// declare is SQL that runs once. each is SQL that runs for every followed table: it can use @id,
	// @name, @wanted and @unexamined, and adds rows to @grants.
	declare, each string
}

// grantScriptSQL is given the objects, a followScript's two parts, the user and the login.
const grantScriptSQL = `DECLARE @objects TABLE (n int IDENTITY, name nvarchar(600), columns nvarchar(max), followed bit, unexamined bit);
-- What is read, and which columns of it: NULL is all of them, and a name that it lacks is passed over.
-- The changes of a followed table are read too. If it is unexamined, this script turns its capture on where that is needed.
%[1]s
DECLARE @grants TABLE (n int IDENTITY PRIMARY KEY, permission nvarchar(max));
DECLARE @wanted TABLE (id int);
DECLARE @n int = 0, @name nvarchar(600), @columns nvarchar(max), @followed bit, @unexamined bit, @id int, @sql nvarchar(max);
-- This is run for a synonym that stands for an object of another database.
DECLARE @elsewhere nvarchar(max) = N'
  DECLARE @user sysname = (SELECT name FROM sys.database_principals WHERE sid = SUSER_SID(@login)), @sql nvarchar(max);
  SET @sql = N''CREATE USER '' + QUOTENAME(@login) + N'' FOR LOGIN '' + QUOTENAME(@login);
  IF @user IS NULL EXEC (@sql);
  SET @user = COALESCE(@user, @login);
  SET @sql = N''GRANT VIEW DEFINITION TO '' + QUOTENAME(@user) + N''; GRANT SELECT ON '' + @object + N'' TO '' + QUOTENAME(@user);
  IF @user <> N''dbo'' EXEC (@sql);';
%[2]s
WHILE EXISTS (SELECT 1 FROM @objects WHERE n > @n)
BEGIN
  SELECT TOP (1) @n = n, @name = name, @columns = columns, @followed = followed, @unexamined = unexamined
  FROM @objects WHERE n > @n ORDER BY n;
  SET @id = OBJECT_ID(@name);
  IF EXISTS (SELECT 1 FROM sys.synonyms WHERE object_id = @id)
  BEGIN
    INSERT @grants (permission) VALUES (N'SELECT ON ' + @name);
    SET @name = (SELECT base_object_name FROM sys.synonyms WHERE object_id = @id);
    IF PARSENAME(@name, 4) IS NOT NULL CONTINUE;
    IF PARSENAME(@name, 3) <> DB_NAME()
    BEGIN
      SET @sql = N'EXEC ' + QUOTENAME(PARSENAME(@name, 3))
        + N'.sys.sp_executesql @batch, N''@login sysname, @object nvarchar(600)'', @l, @o';
      SET @name = QUOTENAME(COALESCE(PARSENAME(@name, 2), N'dbo')) + N'.' + QUOTENAME(PARSENAME(@name, 1));
      EXEC sys.sp_executesql @sql, N'@batch nvarchar(max), @l sysname, @o nvarchar(600)', @elsewhere, %[5]s, @name;
      CONTINUE;
    END;
    SET @id = OBJECT_ID(@name);
  END;
  IF @id IS NOT NULL SET @name = QUOTENAME(OBJECT_SCHEMA_NAME(@id)) + N'.' + QUOTENAME(OBJECT_NAME(@id));
  -- The login could not see which tables this view reads, so each column that it names is added to the list.
  IF @unexamined = 1 AND OBJECT_ID(@name, 'V') IS NOT NULL
    INSERT @objects (name, columns, followed, unexamined)
    SELECT DISTINCT u.name, u.columns, 1, 1 FROM (
      SELECT QUOTENAME(OBJECT_SCHEMA_NAME(r.referenced_id)) + N'.' + QUOTENAME(OBJECT_NAME(r.referenced_id)) AS name,
        N'["' + REPLACE(REPLACE(r.referenced_minor_name, N'\', N'\\'), N'"', N'\"') + N'"]' AS columns
      FROM sys.dm_sql_referenced_entities(@name, N'OBJECT') AS r
      WHERE r.referenced_class = 1 AND r.referenced_id IS NOT NULL AND COALESCE(r.referenced_database_name, DB_NAME()) = DB_NAME()
        AND (r.referenced_minor_name IS NOT NULL OR NOT EXISTS (SELECT 1 FROM sys.dm_sql_referenced_entities(@name, N'OBJECT') AS c
          WHERE c.referenced_id = r.referenced_id AND c.referenced_minor_name IS NOT NULL))) AS u
    WHERE NOT EXISTS (SELECT 1 FROM @objects AS o
      WHERE o.unexamined = 1 AND o.name = u.name AND COALESCE(o.columns, N'') = COALESCE(u.columns, N''));
  DELETE @wanted;
  INSERT @wanted (id) SELECT column_id FROM sys.columns WHERE object_id = @id
    AND column_id IN (SELECT COLUMNPROPERTY(@id, j.value, 'ColumnId') FROM OPENJSON(@columns) AS j);
  IF EXISTS (SELECT 1 FROM @wanted)
  BEGIN
    INSERT @wanted (id) SELECT k.column_id FROM sys.indexes AS i
      JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
    WHERE @followed = 1 AND i.object_id = @id AND i.is_primary_key = 1 AND k.key_ordinal > 0;
    INSERT @grants (permission) SELECT DISTINCT N'SELECT ON ' + @name + N' (' + QUOTENAME(COL_NAME(@id, id)) + N')' FROM @wanted;
  END
  ELSE
  BEGIN
    INSERT @wanted (id) SELECT column_id FROM sys.columns WHERE object_id = @id;
    INSERT @grants (permission) VALUES (CASE WHEN OBJECT_ID(@name, 'FN') IS NULL THEN N'SELECT ON ' ELSE N'EXECUTE ON ' END + @name);
  END;
%[3]sEND;
SET @n = 0;
WHILE EXISTS (SELECT 1 FROM @grants WHERE n > @n)
BEGIN
  SELECT TOP (1) @n = n, @sql = N'GRANT ' + permission + N' TO ' + QUOTENAME(%[4]s) FROM @grants WHERE n > @n ORDER BY n;
  EXEC (@sql);
END;`

const ifFollowedSQL = `  IF @followed = 0 OR OBJECT_ID(@name, 'U') IS NULL CONTINUE;
`

// grantScript gives the statements for the objects of one database.
func (s *Setup) grantScript(ctx context.Context, server *catalog.Server, g catalog.Grantee, all neededObjects) ([]string, error) {
	if len(all) == 0 {
		return nil, nil
	}
	var follow followScript
	if g.Database == "" && slices.ContainsFunc(all, func(needed neededObject) bool { return needed.followed }) {
		unexamined := slices.ContainsFunc(all, func(needed neededObject) bool { return needed.unexamined })
		var err error
		follow, err = s.mechanism.followScript(ctx, server, unexamined)
		if err != nil {
			return nil, err
		}
		follow.each = ifFollowedSQL + follow.each
	}
	rows := make([]string, len(all))
	for i, needed := range all {
		columns := "NULL"
		if needed.columns != nil {
			columns = literal(connection.JSONList(needed.columns))
		}
		rows[i] = fmt.Sprintf("INSERT @objects VALUES (%s, %s, %s, %s);",
			nameOf(g, needed), columns, bit(needed.followed), bit(needed.unexamined))
	}
	script := fmt.Sprintf(grantScriptSQL, strings.Join(rows, "\n"), follow.declare, follow.each, literal(g.User), literal(g.Login))
	return append(follow.before, connection.InDatabase(g.Database, script)), nil
}

// nameOf is an expression for an object's name. One without a schema is found as the login finds it, not as the DBA does.
func nameOf(g catalog.Grantee, needed neededObject) string {
	in := func(schema string) string { return literal(quote(schema) + "." + quote(needed.name.Name)) }
	switch {
	case needed.name.Schema != "":
		return in(needed.name.Schema)
	case g.DefaultSchema == "dbo":
		return in("dbo")
	}
	return fmt.Sprintf("CASE WHEN OBJECT_ID(%[1]s) IS NULL THEN %[2]s ELSE %[1]s END", in(g.DefaultSchema), in("dbo"))
}

func bit(set bool) string {
	if set {
		return "1"
	}
	return "0"
}
