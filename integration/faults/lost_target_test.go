//go:build unix

package faults_test

import "github.com/rootstream/rootstream/integration/rig"

// loseTarget takes every document away at once, in one of the ways that the target has.
func loseTarget(r *run) strike {
	rig.Until(r.t, "there are documents to lose", func() bool { return len(r.Read(r.orders)) > 0 })
	switch target := r.Target.(type) {
	case *rig.CouchbaseTarget:
		target.Flush()
	case *rig.JSONBTarget:
		ways := []string{
			"TRUNCATE orders",
			"BEGIN; LOCK orders; DELETE FROM orders; COMMIT",
			"BEGIN; CREATE TABLE anew (LIKE orders INCLUDING ALL); DROP TABLE orders; ALTER TABLE anew RENAME TO orders; COMMIT",
		}
		_, err := target.DB.Exec(ways[r.random.IntN(len(ways))])
		rig.Must(r.t, err)
	case *rig.MongoTarget:
		loseCollection(r, target)
	default:
		r.PurgeBucket(r.orders)
	}
	return strike{heal: func() {}, felt: func() bool { return true }}
}
