package integration_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestOrdersConvergeUnderOnlyThePlannedGrants(t *testing.T) {
	for name, create := range map[string]func(testing.TB) *rig.Source{rig.TypeCDC: rig.SQLServer, rig.TypeCT: rig.ChangeTracking} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, orders := create(t).LoadShop(60), rig.Orders()
			const password = "Reader-Passw0rd"
			login := "reader_" + source.SQLServer.Name
			source.Exec(fmt.Sprintf("CREATE LOGIN %s WITH PASSWORD = '%s'", login, password), "CREATE USER reader FOR LOGIN "+login)
			t.Cleanup(func() { _, _ = source.DB.Exec("DROP LOGIN " + login) })
			asReader, err := url.Parse(source.URL)
			rig.Must(t, err)
			asReader.User = url.UserPassword(login, password)
			source.URL = asReader.String()

			p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), orders)
			source.Exec("GRANT SELECT ON SCHEMA::dbo TO reader")
			script := p.Run("plan", "-f", p.File(), "--sql")
			source.Exec("REVOKE SELECT ON SCHEMA::dbo FROM reader")
			source.SQLServer.Script(script)
			p.Apply()
			p.Converge()

			source.Exec("UPDATE ORDER_LINES SET ORDER_ID = (SELECT MAX(ORDER_ID) FROM ORDERS), LINE_NO = LINE_NO + 100 WHERE ORDER_ID = (SELECT MIN(ORDER_ID) FROM ORDER_LINES)")
			p.Converge()
			source.Workload(rig.Seed(t), rig.ShopTables()...).Run(400)
			p.Converge()
		})
	}
}

func TestChangeTrackingCannotFollowALinkOutsideThePrimaryKey(t *testing.T) {
	t.Parallel()
	p := rig.Deploy(t, rig.Options{}).Pipeline(rig.ChangeTracking(t).LoadChinook(), rig.KV(t), rig.Invoices())
	plan := fmt.Sprint(p.Try("plan", "-f", p.File(), "--json"))
	for _, want := range []string{"SNAPSHOT_ONLY", "SOURCE_WITHOUT_BEFORE_IMAGES", "InvoiceLine", "InvoiceId"} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %s: %s", want, plan)
		}
	}
}
