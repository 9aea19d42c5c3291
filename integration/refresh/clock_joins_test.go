package refresh_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// A row that crosses a bound moves the others in a ranking. And a bound may be made of the columns of two tables.
func TestTheClockIsFollowedInARankingAndAcrossAJoin(t *testing.T) {
	onEachSource(t, func(t *testing.T, source *rig.Source) {
		ranking := &rig.Entity{Name: "ranking", Prefix: "R", Settings: rig.Settings{"refreshAllOn": []string{"events"}}, Root: rig.Level{
			Key:   []string{"id"},
			Query: "SELECT e.id, RANK() OVER (ORDER BY e.id) AS place FROM events e WHERE e.seen > " + now(source, -hour),
		}}
		joined := &rig.Entity{Name: "joined", Prefix: "J", Root: rig.Level{
			Key: []string{"id"},
			Query: "SELECT p.id FROM products p JOIN events e ON e.id = p.id WHERE " +
				"CASE WHEN e.id > 0 THEN p.due END > " + now(source, 0),
		}}
		s := newShop(t, withTimes(source), ranking, joined).run()
		s.cross(1, 1, nothing, nothing)
		s.Converge()
		s.holds(ranking, "R::2", `"place":1`)
		equal(t, "products that are not due", len(s.Read(joined)), 4)
	})
}
