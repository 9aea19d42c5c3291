package sourcetest

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

func testViews(f *Fixture) {
	const view = "VIEW large AS SELECT id, total FROM orders WHERE id > "
	f.Exec("CREATE " + view + "17")
	f.Equal("a table's definition", f.Table("orders").Definition, "")
	names := []model.TableName{f.Name("large")}
	var versions, stamps []string
	look := func(bound string) {
		f.Source.Refresh()
		version, err := f.Source.Version(f.T.Context(), names)
		f.Must(err)
		stamp, err := f.Source.Stamp(f.T.Context(), names)
		f.Must(err)
		if slices.Contains(versions, version) || slices.Contains(stamps, stamp) {
			f.T.Errorf("with the bound %s, the version or the stamp is not new", bound)
		}
		versions, stamps = append(versions, version), append(stamps, stamp)
		if large := f.Table("large"); !strings.Contains(large.Definition, "id > "+bound) || large.DefinitionCure != "" {
			f.T.Errorf("with the bound %s, the definition is %q and its cure %q", bound, large.Definition, large.DefinitionCure)
		}
	}
	look("17")
	f.Exec("DROP VIEW large", "CREATE "+view+"18")
	look("18")
	if f.Database.Redefine != "" {
		f.Exec(f.Database.Redefine + " " + view + "19")
		look("19")
	}
}
