package stream

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestTransactionPastTheLimit(t *testing.T) {
	d := &decoder{row: row{op: source.Insert}}
	b := &binding{tap: &tap{open: &Commit{Changes: source.TransactionChanges - 1}}, columns: &columnMap{}}
	if err := d.addRow(t.Context(), b); err != nil {
		t.Fatalf("the last row allowed: %v", err)
	}
	if err := d.addRow(t.Context(), b); !model.HasCode(err, model.RebuildRequired) || !model.IsFatal(err) {
		t.Fatalf("one more: %v", err)
	}
}

func TestCutRowsAreRefused(t *testing.T) {
	whole := []byte("\x00\x00\x00\x01N\x00\x02nt\x00\x00\x00\x02ab")
	var r row
	for size := range len(whole) {
		if err := r.parse(source.Insert, whole[:size]); err == nil && size != 4 {
			t.Errorf("%d bytes were accepted", size)
		}
	}
	if err := r.parse(source.Insert, whole); err != nil || r.new[0].text != nil || string(r.new[1].text) != "ab" {
		t.Errorf("got %+v, %v", r, err)
	}
}
