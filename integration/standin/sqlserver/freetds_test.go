package sqlserver_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
)

func TestFreeTDS(t *testing.T) {
	if _, err := exec.LookPath("tsql"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs tsql (Debian: freetds-bin)")
	}
	db := sqlservertest.NewStandIn(t, sqlserver.Options{Password: "secret"})
	host, port, err := net.SplitHostPort(db.Server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	tsql := exec.CommandContext(ctx, "tsql", "-H", host, "-p", port, "-U", "sa", "-P", "secret", "-D", db.Name, "-J", "UTF-8", "-o", "q")
	tsql.Stdin = strings.NewReader(`CREATE TABLE t (id int PRIMARY KEY, name nvarchar(9), price decimal(6,2))
		INSERT t VALUES (1, N'日本', 2.5)
go
SELECT id, name, price * 2 FROM t
go
INSERT t (id) VALUES (1)
go
`)
	out, err := tsql.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "1\t日本\t5.00") || !strings.Contains(string(out), "Msg 2627") {
		t.Errorf("tsql: %v\n%s", err, out)
	}
}
