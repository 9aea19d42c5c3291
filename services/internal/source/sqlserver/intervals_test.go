package sqlserver

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestTheIndexesThatARangeJoinAsksForAreRecognised(t *testing.T) {
	f := onStandIn(t, byCDC, "CREATE TABLE visit (id int PRIMARY KEY, ip bigint, seen datetime2)",
		"CREATE TABLE span (id int PRIMARY KEY, low bigint, high bigint, began datetime2, ended datetime2)")
	for _, condition := range []string{"v.ip BETWEEN s.low AND s.high", "s.began <= v.seen AND v.seen < s.ended"} {
		root := model.Level{Query: "SELECT v.id, s.id AS span FROM visit v JOIN span s ON " + condition}
		hints := func() (statements []string) {
			f.Source.Refresh()
			analysis, err := source.Describe(t.Context(), f.Source, &model.Entity{Name: "e", Model: model.Model{Root: root}},
				source.DescribeOptions{EnableCapture: true})
			f.Must(err)
			for _, issue := range analysis.Issues {
				if issue.Code == model.LineageColumnNotIndexed {
					_, sql, _ := strings.Cut(issue.Hint, ": ")
					statements = append(statements, sql)
				}
			}
			return statements
		}
		asked := hints()
		f.Equal("the lengths are asked for", strings.Contains(strings.Join(asked, " "), "ALTER TABLE"), true)
		f.Exec(asked...)
		f.Equal("after "+strings.Join(asked, " "), hints(), []string(nil))
	}
}
