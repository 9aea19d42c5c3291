package team_test

import (
	"testing"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/rootstream/rootstream/integration/rig"
)

// refilledTable is the table dbo.copies of a SQL Server.
type refilledTable struct {
	rig.Target
	url string
}

func (r refilledTable) Settings() rig.Settings {
	return rig.Settings{"type": "sqlserver", "url": r.url}
}
func (refilledTable) Destination(*rig.Entity) rig.Settings {
	return rig.Settings{"table": "dbo.copies"}
}

func TestAnAgentEmptiesATablePastTheGuardOnlyWithANumber(t *testing.T) {
	t.Parallel()
	target := rig.SQLServer(t)
	target.Exec("CREATE TABLE copies (ORDER_ID INT PRIMARY KEY)")
	orders := &rig.Entity{
		Name: "orders", Options: rig.Settings{"maxDeletesPerWindow": 1}, Settings: rig.Settings{"snapshotOnly": true},
		Root: rig.Level{Key: []string{"ORDER_ID"}, Query: "SELECT ORDER_ID FROM ORDERS"},
	}
	p := rig.Deploy(t, rig.Options{}).Pipeline(rig.SQLite(t).LoadShop(3), refilledTable{url: target.URL}, orders)
	p.Apply()
	p.Wait()

	login := transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + rig.Token})
	over, err := transport.NewStreamableHTTP(p.URL()+"/mcp/http", login)
	rig.Must(t, err)
	a := newAgent(t, over)
	for tool, arguments := range map[string]object{"start_sync": {"with_snapshot": true}, "redo_sync": {}, "one_time_snapshot": {}} {
		target.Exec("INSERT copies VALUES (-1), (-2)")
		answer, refused := a.try(tool, arguments)
		if !refused {
			t.Fatalf("%s emptied the table: %s", tool, a.text(answer))
		}
		a.expect(answer, "MORE_DELETES_THAN_CONFIRMED", "max_deletes", "maxDeletes=5")
		arguments["max_deletes"] = 5
		a.call(tool, arguments)
		p.Wait()
		if rows := target.Count("SELECT COUNT(*) FROM copies"); rows != 3 {
			t.Fatalf("%d rows after %s", rows, tool)
		}
	}
}
