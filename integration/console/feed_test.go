package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func feedWithATextKey(t *testing.T, b *tab, d *rig.Deployment) {
	const option = "Consumers compare keys as the source does"
	source := rig.ChangeTracking(t)
	source.Exec("CREATE TABLE codes (code varchar(9) PRIMARY KEY, n int)")
	connect(t, d, "lookups", fmt.Sprintf(`{"type": "sqlserver-ct", "url": %q, "enableCapture": true}`, source.URL), `{"type": "feed"}`)

	b.open("/pipelines/lookups")
	b.click("Entities", "From tables")
	b.see("No table is ticked")
	b.click("codes", "Confirm and continue")
	b.see("TARGET_KEEPS_REMOVED_DOCUMENTS")
	b.click(option, "Confirm and continue")
	b.see("Added 1 entity")
	if exported := d.Run("export", "lookups"); !strings.Contains(exported, "consumersCompareKeysAsSource: true") {
		t.Errorf("the export is %s", exported)
	}
}

func filteredColumns(t *testing.T, b *tab, d *rig.Deployment) {
	source := rig.ChangeTracking(t)
	source.Exec("CREATE TABLE cards (id int PRIMARY KEY, name varchar(9), tax_rate int, [tax.] int, note int)")
	connect(t, d, "filtered", fmt.Sprintf(`{"type": "sqlserver-ct", "url": %q, "enableCapture": true}`, source.URL), `{"type": "feed"}`)
	definition := `{"name": "cards", "table": "dbo.cards", "columnFilter": {"include": ["na?e", "t*"], "exclude": ["TAX.*"]}}`
	status, answer := d.Call(http.MethodPut, "/pipelines/filtered/definitions", `{"entities": [{"definition": `+definition+`}]}`)
	if status != http.StatusOK {
		t.Fatalf("%d %s", status, answer)
	}

	b.open("/pipelines/filtered/entities/cards/mapping")
	b.see("3 of 5 columns are mapped", "The columnFilter leaves it out")
	// Confirm is enabled once the server has validated the mapping. Its warning is the only one, so the filter causes none.
	b.control("Confirm", "enabled")
	b.see("Warning 1")
	b.click("Warning")
	b.see("CAPTURE_RESTRICTS_SOURCE")
	b.click("All fields")
	for column, state := range map[string]string{"id": "enabled", "name": "enabled", "tax_rate": "enabled", "tax.": "disabled"} {
		b.control("Map "+column, state)
	}
	b.control("Map note", "disabled")
	b.click("Auto-map by name")
	b.see("3 of 5 columns are mapped")

	// A key column passes any filter.
	b.click("Key note")
	b.see("4 of 5 columns are mapped")
	b.click("Key note")
	b.see("3 of 5 columns are mapped")
	b.click("Confirm")
	b.see("Nothing has changed")
}
