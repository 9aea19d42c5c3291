package rig

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// SQLServerAsReader is SQLServer, read by a login that has only what `plan --sql` grants.
func SQLServerAsReader(t testing.TB) *Source { return SQLServer(t).AsReader() }

// AsReader gives the pipeline a SQL Server login with no permission at all.
// The first Apply runs the scripts of `plan --sql` for it.
func (s *Source) AsReader() *Source {
	s.t.Helper()
	const password = "Reader-Passw0rd"
	login := "reader_" + s.SQLServer.Name
	s.Exec(fmt.Sprintf("CREATE LOGIN %s WITH PASSWORD = '%s'", login, password), "CREATE USER reader FOR LOGIN "+login)
	s.t.Cleanup(func() { _, _ = s.DB.Exec("DROP LOGIN " + login) })
	asReader, err := url.Parse(s.URL)
	Must(s.t, err)
	asReader.User = url.UserPassword(login, password)
	s.URL, s.ungranted = asReader.String(), true
	return s
}

// grant does as a DBA would. The first script lets the login see the tables, and the second is whole.
func (p *Pipeline) grant() {
	p.t.Helper()
	first := p.Try("plan", "-f", p.File(), "--sql")
	if first.Status != 1 || !strings.Contains(first.Out, "plan again") {
		p.t.Fatalf("a login that sees nothing got %v", first)
	}
	p.Source.SQLServer.Script(first.Out)
	p.Source.SQLServer.Script(p.Run("plan", "-f", p.File(), "--sql"))
	p.Source.ungranted = false
}
