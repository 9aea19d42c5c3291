package syntax

import "strings"

// A Dialect lists what a database spells in its own way.
type Dialect struct {
	// quotes maps each character that opens a quoted identifier to the character that closes it. Inside the identifier,
	// the closing character is escaped by doubling, unless it is listed in undoubled.
	quotes    map[byte]byte
	undoubled string
	// stringPrefixes are the letters that may stand before a string's quote.
	stringPrefixes string
	// wordTail lists the symbols that may appear in a word, but not at its start.
	wordTail       string
	nestedComments bool
	dollarQuotes   bool
	// folds is set when words that are not quoted are read in lower case.
	folds bool
	// joinsSigns is set when any run of operator characters is read as one operator.
	joinsSigns bool
	// truthIsValue is set when a condition may stand where a value does, and a value as a condition.
	truthIsValue bool
	// maxNameBytes is the length at which the database silently truncates a name, or 0 if it does not.
	maxNameBytes int

	// infix and prefix are the operators that give a value, and comparisons are the operators that give a truth value.
	infix, comparisons, prefix wordSet
	// patterns are the words that stand where LIKE does.
	patterns wordSet
	reserved wordSet
	// callable are the reserved words that also name a function.
	callable wordSet
	// notAliases are words that are not reserved, but can be an alias only after AS.
	notAliases wordSet
	// sessionValues are the words that stand for the time or the session.
	sessionValues wordSet
}

type wordSet map[string]bool

func words(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// TSQL is the dialect of SQL Server.
var TSQL = &Dialect{
	quotes:         map[byte]byte{'[': ']', '"': '"'},
	stringPrefixes: "N",
	wordTail:       "$@#",
	nestedComments: true,
	infix:          words(`+ - * / % & | ^ || << >>`),
	comparisons:    words(`= <> != < <= > >= !< !>`),
	prefix:         words(`+ - ~`),
	patterns:       words(`LIKE`),
	reserved: words(`ADD ALL ALTER AND ANY AS ASC AUTHORIZATION BACKUP BEGIN BETWEEN BREAK BROWSE BULK BY
		CASCADE CASE CHECK CHECKPOINT CLOSE CLUSTERED COALESCE COLLATE COLUMN COMMIT COMPUTE CONSTRAINT
		CONTAINS CONTAINSTABLE CONTINUE CONVERT CREATE CROSS CURRENT CURRENT_DATE CURRENT_TIME
		CURRENT_TIMESTAMP CURRENT_USER CURSOR DATABASE DBCC DEALLOCATE DECLARE DEFAULT DELETE DENY DESC
		DISTINCT DISTRIBUTED DOUBLE DROP ELSE END ERRLVL ESCAPE EXCEPT EXEC EXECUTE EXISTS EXIT EXTERNAL
		FETCH FILE FILLFACTOR FOR FOREIGN FREETEXT FREETEXTTABLE FROM FULL FUNCTION GOTO GRANT GROUP HAVING
		HOLDLOCK IDENTITY IDENTITY_INSERT IDENTITYCOL IF IN INDEX INNER INSERT INTERSECT INTO IS JOIN KEY KILL
		LEFT LIKE LINENO MERGE NATIONAL NOCHECK NONCLUSTERED NOT NULL NULLIF OF OFF OFFSETS ON OPEN
		OPENDATASOURCE OPENQUERY OPENROWSET OPENXML OPTION OR ORDER OUTER OVER PERCENT PIVOT PLAN PRIMARY PRINT
		PROC PROCEDURE PUBLIC RAISERROR READ READTEXT RECONFIGURE REFERENCES REPLICATION RESTORE RESTRICT RETURN
		REVERT REVOKE RIGHT ROLLBACK ROWCOUNT ROWGUIDCOL RULE SAVE SCHEMA SELECT SEMANTICKEYPHRASETABLE
		SEMANTICSIMILARITYDETAILSTABLE SEMANTICSIMILARITYTABLE SESSION_USER SET SETUSER SHUTDOWN SOME STATISTICS
		SYSTEM_USER TABLE TABLESAMPLE TEXTSIZE THEN TO TOP TRAN TRANSACTION TRIGGER TRUNCATE TRY_CONVERT TSEQUAL
		UNION UNIQUE UNPIVOT UPDATE UPDATETEXT USE USER VALUES VARYING VIEW WAITFOR WHEN WHERE WHILE WITH WRITETEXT`),
	callable:      words(`COALESCE LEFT NULLIF RIGHT`),
	notAliases:    words(`GO WINDOW THROW DUMP LOAD`),
	sessionValues: words(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER SESSION_USER SYSTEM_USER USER`),
}

// Postgres is the dialect of PostgreSQL, with standard_conforming_strings on.
var Postgres = &Dialect{
	quotes:         map[byte]byte{'"': '"'},
	stringPrefixes: "BEXNbexn",
	wordTail:       "$",
	nestedComments: true,
	dollarQuotes:   true,
	folds:          true,
	joinsSigns:     true,
	truthIsValue:   true,
	maxNameBytes:   63,
	infix: words(`+ - * / % ^ & | # || << >> <<= >>= -> ->> #> #>> #- @> <@ ? ?| ?& @? @@ && &< &> -|- <-> ^@
		~ ~* !~ !~* ~~ ~~* !~~ !~~* ~= ## ?# ?- ?-| ?|| <<| |>> &<| |&> <^ >^
		<% %> <<% %>> <<-> <->> <<<-> <->>> <=> <#> <+> <@> <~> <%> &&& |=| #= ?@> ?<@ ?~ ?@ @`),
	comparisons: words(`= <> != < <= > >=`),
	prefix:      words(`+ - ~ @ |/ ||/`),
	patterns:    words(`LIKE ILIKE SIMILAR`),
	reserved: words(`ALL ANALYSE ANALYZE AND ANY ARRAY AS ASC ASYMMETRIC AUTHORIZATION BINARY BOTH CASE CAST CHECK
		COLLATE COLLATION COLUMN CONCURRENTLY CONSTRAINT CREATE CROSS CURRENT_CATALOG CURRENT_DATE CURRENT_ROLE
		CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DEFAULT DEFERRABLE DESC DISTINCT DO ELSE END
		EXCEPT FALSE FETCH FOR FOREIGN FREEZE FROM FULL GRANT GROUP HAVING ILIKE IN INITIALLY INNER INTERSECT INTO
		IS ISNULL JOIN LATERAL LEADING LEFT LIKE LIMIT LOCALTIME LOCALTIMESTAMP NATURAL NOT NOTNULL NULL OFFSET ON
		ONLY OR ORDER OUTER OVERLAPS PLACING PRIMARY REFERENCES RETURNING RIGHT SELECT SESSION_USER SIMILAR SOME
		SYMMETRIC SYSTEM_USER TABLE TABLESAMPLE THEN TO TRAILING TRUE UNION UNIQUE USER USING VARIADIC VERBOSE WHEN
		WHERE WINDOW WITH`),
	callable:   words(`LEFT RIGHT`),
	notAliases: words(`DELETE INSERT UPDATE DROP ALTER TRUNCATE`),
	sessionValues: words(`CURRENT_CATALOG CURRENT_DATE CURRENT_ROLE CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP
		CURRENT_USER LOCALTIME LOCALTIMESTAMP SESSION_USER SYSTEM_USER USER`),
}

// SQLite is the dialect of SQLite.
var SQLite = &Dialect{
	quotes:         map[byte]byte{'[': ']', '"': '"', '`': '`'},
	undoubled:      "]",
	stringPrefixes: "Xx",
	wordTail:       "$",
	truthIsValue:   true,
	infix:          words(`+ - * / % & | || << >> -> ->>`),
	comparisons:    words(`= == <> != < <= > >=`),
	prefix:         words(`+ - ~`),
	patterns:       words(`LIKE GLOB`),
	reserved: words(`ADD ALL ALTER AND AS AUTOINCREMENT BETWEEN CASE CHECK COLLATE COMMIT CONSTRAINT CREATE DEFAULT
		DEFERRABLE DELETE DISTINCT DROP ELSE ESCAPE EXCEPT EXISTS FOREIGN FROM GROUP HAVING IN INDEX INSERT
		INTERSECT INTO IS ISNULL JOIN LIMIT NOT NOTHING NOTNULL NULL ON OR ORDER PRIMARY REFERENCES RETURNING
		SELECT SET TABLE THEN TO TRANSACTION UNION UNIQUE UPDATE USING VALUES WHEN WHERE`),
	notAliases:    words(`CROSS FULL INNER LEFT NATURAL OUTER RIGHT INDEXED WINDOW WITH FOR MATCH REGEXP PRAGMA ATTACH`),
	sessionValues: words(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP`),
}

// statementWords begin a statement in one dialect or another.
var statementWords = words(`ALTER ANALYZE ATTACH BACKUP BEGIN BULK CALL CHECKPOINT CLOSE CLUSTER COMMENT COMMIT COPY
	CREATE DBCC DEALLOCATE DECLARE DELETE DENY DETACH DISABLE DISCARD DO DROP ENABLE EXEC EXECUTE EXPLAIN GO GOTO
	GRANT IF INSERT KILL LISTEN LOCK MERGE NOTIFY OPEN PRAGMA PREPARE PRINT RAISERROR RECONFIGURE REFRESH REINDEX
	RELEASE REPLACE RESET RESTORE RETURN REVERT REVOKE ROLLBACK SAVE SAVEPOINT SELECT SET SETUSER SHOW SHUTDOWN
	TABLE THROW TRUNCATE UPDATE USE VACUUM VALUES WAITFOR WHILE`)

// IsBare reports whether the name reads the same without quotes, wherever it stands.
func (d *Dialect) IsBare(name string) bool {
	s := scanner{d: d, text: name}
	t := s.next()
	return t.kind == word && t.Span == Span{0, len(name)} && t.text == name &&
		!d.reserved[t.keyword] && !d.notAliases[t.keyword] && !d.sessionValues[t.keyword]
}
