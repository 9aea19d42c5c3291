package rig

import (
	"strings"

	"github.com/jackc/pgx/v5"
)

// Restore runs a script of pg_dump's, in which rows follow each COPY statement.
func (s *Source) Restore(script string) {
	t := s.t
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL)
	Must(t, err)
	defer conn.Close(t.Context())
	for script != "" {
		statements, rest, copies := strings.Cut(script, "\nCOPY ")
		_, err := conn.Exec(t.Context(), statements)
		Must(t, err)
		if !copies {
			return
		}
		head, rest, _ := strings.Cut(rest, "\n")
		rows, rest, _ := strings.Cut(rest, "\\.\n")
		_, err = conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows), "COPY "+head)
		Must(t, err)
		script = rest
	}
}
