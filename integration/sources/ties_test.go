package sources_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestAWindowWhoseTiesCannotBeBrokenIsRefused(t *testing.T) {
	t.Parallel()
	const statement = "SELECT id, last_value(note) OVER (PARTITION BY kind ORDER BY %s) AS latest FROM t"
	source := postgres(t, "CREATE TABLE t (id int PRIMARY KEY, kind int NOT NULL, day int, note text); ALTER TABLE t REPLICA IDENTITY FULL",
		"INSERT INTO t VALUES (1, 1, 1, 'one'), (2, 1, 1, 'two')")
	p := newPipeline(t, source, fmt.Sprintf(statement, "day"))
	p.refuses("apply", "ORDER_NOT_TOTAL", "ORDER BY with a key", "ROWS frame")
	for _, order := range []string{"day, id", "day ROWS UNBOUNDED PRECEDING"} {
		p.entity.Root.Query = fmt.Sprintf(statement, order)
		p.Run("plan", "-f", p.File())
	}

	// The strict rules accept it for a snapshot, and so does a later save of the same statement.
	p.entity.Root.Query, p.entity.Options["strictRules"] = fmt.Sprintf(statement, "day"), true
	p.entity.Settings = rig.Settings{"snapshotOnly": true}
	p.Run("apply", "-f", p.File())
	p.entity.Options["strictRules"] = false
	p.says(p.Run("plan", "-f", p.File()), "ORDER_NOT_TOTAL")
}
