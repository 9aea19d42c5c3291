package messages_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/messages"
)

func TestEveryKindComesBack(t *testing.T) {
	barrier := &messages.Barrier{Sender: "s", Number: 9}
	header := messages.Header{Generation: 2, Epoch: 3, Origin: messages.FromChanges, Position: "0x2A", Window: "w-1", Barrier: barrier}
	links := messages.Links{Route: "{}", Removing: []string{"[1]"}, Keeping: []string{"[2]"}}
	root := messages.Root{Key: `["é",7]`, ID: "A::é::7", MayDelete: true, Rival: `[" é",7]`}
	for _, want := range []messages.Message{
		&messages.Window{Header: header, Links: []messages.Links{links}, Roots: []messages.Root{root}},
		&messages.Roots{Header: header, Roots: []messages.Root{root}},
		&messages.Documents{Header: header, Documents: []messages.Document{
			{Root: root, Body: []byte(`"` + strings.Repeat("packed ", 5000) + `"`)},
			{Root: root, Asked: `["É",7]`},
			{Root: root, Problem: &messages.Problem{Code: "KEY_NOT_UNIQUE", Level: "lines", Message: "twice"}},
		}},
		&messages.Checkpoint{Position: `{"v":1}`, Saved: time.Unix(1_700_000_000, 5)},
		&messages.Report{Lane: 3, Barrier: header.Barrier, Written: 1, Unchanged: 2, Deleted: 3, Skipped: 4},
		&messages.Spill{Object: "e/1"},
		&messages.Changes{
			Serial: 8, After: 5, Tables: []*messages.ChangedTable{nil, {Name: "t", Carry: []string{"id"}, Watch: 7}}, Rows: []byte{1}, Count: 1,
			Committed: time.Unix(1_700_000_000, 5), More: true, Doubt: &messages.Doubt{Kind: "converted", Reason: "twice"},
		},
		&messages.Positions{Serial: 8, Saved: time.Unix(1_700_000_000, 5), Entities: map[string]messages.EntityPosition{
			"e": {Subscription: "s", Position: "{}", Stored: messages.Place{Serial: 8, Sequence: 2, Bytes: 300}, Lost: &messages.Loss{Code: "C"}},
		}},
		&messages.Piece{Index: 1, Count: 2, Data: []byte("RS")},
	} {
		data, err := messages.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if len(data) > 1000 {
			t.Errorf("a %T takes %d bytes, so it was not packed", want, len(data))
		}
		got, err := messages.Decode(data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", want, err, diff)
		}
	}
}

// Messages wait in streams across upgrades, so these bytes must stay readable.
func TestFormat1IsStillRead(t *testing.T) {
	data, _ := hex.DecodeString("5253014400" + "83" + "aa67656e65726174696f6e01" + "a565706f636802" +
		"a9646f63756d656e747391" + "84" + "a16ba35b375d" + "a169a137" + "a16cc3" + "a162c4027b7d")
	m, err := messages.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(m)
	if want := `{"generation":1,"epoch":2,"documents":[{"key":"[7]","id":"7","leave":true,"body":{}}]}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestWhatIsRefused(t *testing.T) {
	for data, want := range map[string]error{
		"":                                 messages.ErrUnreadable,
		`{"a":1}`:                          messages.ErrUnreadable,
		"RS\x03W\x00\x80":                  messages.ErrTooNew,
		"RS\x01?\x00\x80":                  messages.ErrUnreadable,
		"RS\x01W\x07\x80":                  messages.ErrUnreadable,
		"RS\x01W\x00\x81\xa5epo":           messages.ErrUnreadable,
		"RS\x01W\x01\xff\xff\xff\xff\x0f.": messages.ErrUnreadable,
	} {
		if _, err := messages.Decode([]byte(data)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", data, err, want)
		}
	}
}
