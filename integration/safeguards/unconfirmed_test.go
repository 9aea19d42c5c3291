package safeguards_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const syncCommands = "/pipelines/shop/commands/sync/"

// refusedWithoutANumber makes a request that must be refused, and gives the parameter that its hint names.
func refusedWithoutANumber(t *testing.T, p *rig.Pipeline, path, body string) string {
	t.Helper()
	status, answer := p.Call(http.MethodPost, path, body)
	number := regexp.MustCompile(`maxDeletes=\d+`).Find(answer)
	if status != http.StatusConflict || rig.Decode[rig.Issue](t, answer).Code != tooManyDeletes || number == nil {
		t.Fatalf("%s: %d %s", path, status, answer)
	}
	return string(number)
}

// emptiedBy gives the number of documents that a start says it deletes.
func emptiedBy(p *rig.Pipeline, command string) int {
	type outcome struct{ Entities []struct{ Emptied int } }
	return rig.Get[outcome](p.Deployment, http.MethodPost, syncCommands+command).Entities[0].Emptied
}

func TestEmptyingWithoutANumberLosesNoMoreThanTheGuardAllows(t *testing.T) {
	t.Parallel()
	const roots = 10_020
	orders := flat("")
	orders.Settings = rig.Settings{"snapshotOnly": true}
	p := rig.Deploy(t, rig.Options{}).Pipeline(withOrders(rig.SQLite(t), roots), rig.JSONB(t), orders)
	p.Apply()
	p.Wait()

	p.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'again'")
	first := emptiedBy(p, "start?emptyFirst=true")
	p.Converge()

	p.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID > 5")
	var number string
	for _, command := range []string{"start", "redo", "one-time-snapshot"} {
		number = refusedWithoutANumber(t, p, syncCommands+command+"?emptyFirst=true", "")
	}
	equal(t, "documents", len(p.Read(orders)), roots)
	equal(t, "what the first start reported", first, roots)
	equal(t, "what the confirmed start reports", emptiedBy(p, "start?emptyFirst=true&"+number), roots)
	p.Converge()
}

// refilling is a pipeline with 30 roots and a limit of 10, whose SQL Server table has 20 rows of somebody else's.
func refilling(t *testing.T) (p *rig.Pipeline, rows func() int) {
	t.Parallel()
	target := rig.SQLServer(t)
	target.Exec("CREATE TABLE copies (ORDER_ID INT PRIMARY KEY, ORDER_NO VARCHAR(20))")
	target.Exec(rig.Inserts("copies", 20, func(n int) string { return fmt.Sprintf("%d, 'theirs'", 1000+n) })...)
	orders := flat("")
	orders.Prefix = ""
	orders.Options = rig.Settings{"maxDeletesPerWindow": 10}
	orders.Settings = rig.Settings{"snapshotOnly": true}
	p = rig.Deploy(t, rig.Options{}).Pipeline(withOrders(rig.SQLite(t), 30), copyTarget{url: target.URL}, orders)
	return p, func() int { return target.Count("SELECT COUNT(*) FROM copies") }
}

func fileOf(t *testing.T, p *rig.Pipeline) string {
	t.Helper()
	file, err := os.ReadFile(p.File())
	rig.Must(t, err)
	return string(file)
}

func TestAStartDoesNotEmptyATablePastTheGuardUnasked(t *testing.T) {
	p, rows := refilling(t)
	refusedWithoutANumber(t, p, "/pipeline-files/apply?start=true", fileOf(t, p))
	p.Save()
	number := refusedWithoutANumber(t, p, syncCommands+"start", "")
	equal(t, "their rows", rows(), 20)
	equal(t, "what the confirmed start reports", emptiedBy(p, "start?"+number), 20)
	p.Wait()

	// A snapshot that puts the rows back needs no number.
	p.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID > 25")
	equal(t, "what a second snapshot reports", emptiedBy(p, "one-time-snapshot"), 30)
	p.Wait()
	equal(t, "rows", rows(), 25)

	p.Entities[0].Root.Query += " WHERE o.ORDER_ID < 4"
	refusedWithoutANumber(t, p, "/pipeline-files/apply?resync=true", fileOf(t, p))
	p.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID > 3")
	refusedWithoutANumber(t, p, syncCommands+"redo", "")
	equal(t, "rows after the refusals", rows(), 25)
	p.Run("start", p.Name, "--snapshot", "--yes")
	p.Wait()
	equal(t, "rows after --yes", rows(), 3)
}

func TestApplyWithYesConfirmsARefill(t *testing.T) {
	p, rows := refilling(t)
	p.Apply("--yes")
	p.Wait()
	equal(t, "rows", rows(), 30)
}
