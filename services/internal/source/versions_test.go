package source_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestANewOrRefreshedTableIsReadWithoutTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tables = 300
		var versions source.Versions
		var failure error
		shape, tablesRead := "old", 0
		read := func(_ context.Context, names []model.TableName) (map[model.TableName]string, error) {
			tablesRead += len(names)
			shapes := map[model.TableName]string{}
			for _, name := range names {
				shapes[name] = shape
			}
			return shapes, failure
		}
		table := func(n int) model.TableName { return model.TableName{Name: "t" + strconv.Itoa(n)} }
		versionOf := func(n int) string {
			version, _ := versions.Of(t.Context(), []model.TableName{table(n)}, read)
			return version
		}
		old := versionOf(0)
		for n := range tables {
			versionOf(n)
			versions.Refresh(table(n))
			versionOf(n)
			versionOf(0)
		}
		if tablesRead != 2*tables {
			t.Errorf("%d tables took %d readings", tables, tablesRead)
		}

		shape, failure = "new", errors.New("the source is away")
		versions.Refresh(table(1))
		versionOf(1)
		failure = nil
		if versionOf(1) == old || versionOf(2) != old {
			t.Error("a refresh must outlast a failure, and concern its own table only")
		}
		time.Sleep(2 * time.Second)
		if versionOf(2) != old {
			t.Error("over 100 tables were read for each second")
		}
		time.Sleep(2 * time.Second)
		if versionOf(2) == old {
			t.Error("a shape was kept for four seconds")
		}
		shape = "old"
		versions.Refresh()
		if versionOf(3) != old {
			t.Error("a refresh of all tables was missed")
		}
	})
}
