// Package team_test shows, on the built binary, what an operations team relies
// on: access control, schedules, backups, monitoring, and that secrets stay secret.
package team_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
