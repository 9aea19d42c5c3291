//go:build unix

package faults_test

import (
	"fmt"
	"net/http"
	"os"

	"github.com/rootstream/rootstream/integration/rig"
)

// ofReader turns a fault of the capture into one of the pipeline's log reader. A second entity of the same tables is stopped, so that
// the reader is storing its changes in the change stream when the fault strikes. It must then get them all from there, with no rebuild.
func ofReader(name string, capture fault) fault {
	f := capture
	f.name = name
	f.prepare = func(r *run) {
		receipts := receiptsOf(r)
		r.Entities = []*rig.Entity{receipts}
		file, err := os.ReadFile(r.File())
		rig.Must(r.t, err)
		r.call(http.MethodPost, "/pipeline-files/apply?start=true", string(file))
		r.converge(receipts)
		r.command("stop?entity=receipts")
		r.Source.Exec(fmt.Sprintf("UPDATE ORDERS SET ORDER_NO = 'while stopped' WHERE ORDER_ID > %d AND ORDER_ID %% 7 = 0", bulk))
		rig.Until(r.t, "the change stream has the stopped entity's changes", func() bool { return r.Status(receipts).BacklogBytes > 0 })
		r.Entities = []*rig.Entity{r.orders, receipts}
	}
	f.strike = func(r *run) strike {
		s := capture.strike(r)
		ofCapture := s.aftermath
		s.aftermath = func() {
			if ofCapture != nil {
				ofCapture()
			}
			receipts := receiptsOf(r)
			r.command("start?entity=receipts")
			r.converge(receipts)
			for _, issue := range r.Notified("REBUILD_REQUIRED") {
				if issue.Entity == receipts.Name {
					r.t.Errorf("the stopped entity was rebuilt: %s", issue.Message)
				}
			}
		}
		return s
	}
	return f
}

func receiptsOf(r *run) *rig.Entity {
	receipts := rig.Orders()
	receipts.Name, receipts.Prefix = "receipts", "RECEIPT"
	r.Target.Destination(receipts) // creates what has to exist
	return receipts
}
