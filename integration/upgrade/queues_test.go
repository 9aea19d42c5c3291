package upgrade_test

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/rootstream/rootstream/integration/rig"
)

// An entity's streams. Work passes through the first three in this order.
const (
	windows  = "WINDOWS"
	roots    = "ROOTS"
	docs     = "DOCS"
	rechecks = "RECHECKS"
)

type root struct {
	ID string `msgpack:"i"`
}

// A message has what these tests look at in the messages of all kinds.
type message struct {
	Links     []msgpack.RawMessage `msgpack:"links"`
	Roots     []root               `msgpack:"roots"`
	Documents []root               `msgpack:"documents"`
	Position  string               `msgpack:"position"`
	// Entities has the positions of a pipeline's log reader.
	Entities map[string]struct {
		Position string `msgpack:"position"`
	} `msgpack:"entities"`
	// Object names a message that was spilled.
	Object string `msgpack:"object"`

	subject  string
	sequence uint64
	data     []byte
}

// readMessage knows formats 1 and 2, as docs/architecture.md gives them.
func readMessage(t testing.TB, subject string, data []byte) message {
	t.Helper()
	const packing = 4
	if !bytes.HasPrefix(data, []byte("RS\x01")) && !bytes.HasPrefix(data, []byte("RS\x02")) {
		t.Fatalf("a message on %s begins with %.5q: teach this test its format", subject, data)
	}
	body := data[packing+1:]
	if data[packing] != 0 {
		var err error
		body, err = s2.Decode(nil, body)
		rig.Must(t, err)
	}
	m := message{subject: subject, data: data}
	rig.Must(t, msgpack.Unmarshal(body, &m))
	return m
}

// hasWork is false for a position, and for a message with only a barrier.
func (m message) hasWork() bool {
	return len(m.Links)+len(m.Roots)+len(m.Documents) > 0 || m.Object != ""
}

func (m message) lane() string { return m.subject[strings.LastIndex(m.subject, ".")+1:] }

// queues reads an entity's streams, and takes nothing from them.
type queues struct {
	t  *testing.T
	js jetstream.JetStream
	id string
}

// queuesOf is good for as long as the present deployment runs.
func (u *upgrade) queuesOf(p *rig.Pipeline, e *rig.Entity) queues {
	u.t.Helper()
	js := u.JetStream()
	u.t.Cleanup(js.Conn().Close)
	return queues{t: u.t, js: js, id: p.Status(e).EntityID}
}

func (q queues) stream(stage string) jetstream.Stream {
	q.t.Helper()
	stream, err := q.js.Stream(q.t.Context(), "RS_"+q.id+"_"+stage)
	rig.Must(q.t, err)
	return stream
}

// work lists the messages with work in a stream.
func (q queues) work(stage string) (queued []message) {
	q.t.Helper()
	stream := q.stream(stage)
	for next := uint64(1); ; {
		raw, err := stream.GetMsg(q.t.Context(), next, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return queued
		}
		rig.Must(q.t, err)
		if m := readMessage(q.t, raw.Subject, raw.Data); m.hasWork() {
			m.sequence = raw.Sequence
			queued = append(queued, m)
		}
		next = raw.Sequence + 1
	}
}

// first gives the first message with work in a stream, which must have one.
func (q queues) first(stage string) message {
	q.t.Helper()
	queued := q.work(stage)
	if len(queued) == 0 {
		q.t.Fatalf("%s has no work", stage)
	}
	return queued[0]
}

// position gives the message with the position that a release has saved.
func (q queues) position() message {
	q.t.Helper()
	raw, err := q.stream(windows).GetLastMsgForSubject(q.t.Context(), "rootstream."+q.id+".position")
	rig.Must(q.t, err)
	m := readMessage(q.t, raw.Subject, raw.Data)
	m.sequence = raw.Sequence
	return m
}

// readersPosition gives the position that the pipeline's log reader has saved for the entity, or "" if it has none.
func (q queues) readersPosition() string {
	q.t.Helper()
	const subject = "rootstream.*.positions"
	for name := range q.js.StreamNames(q.t.Context(), jetstream.WithStreamListSubject(subject)).Name() {
		stream, err := q.js.Stream(q.t.Context(), name)
		rig.Must(q.t, err)
		raw, err := stream.GetMsg(q.t.Context(), 1, jetstream.WithGetMsgSubject(subject))
		if err == nil {
			return readMessage(q.t, raw.Subject, raw.Data).Entities[q.id].Position
		}
	}
	return ""
}

// awaitWindow returns when a window is queued and the position has passed it, so that the log will not give it again.
func (q queues) awaitWindow() {
	q.t.Helper()
	rig.Until(q.t, "a window is queued, and the position saved after it", func() bool {
		queued := q.work(windows)
		return len(queued) > 0 && q.position().sequence > queued[len(queued)-1].sequence
	})
}

// awaitDone returns when a stream has no work left.
func (q queues) awaitDone(stage string) {
	q.t.Helper()
	rig.Until(q.t, stage+" has no work left", func() bool { return len(q.work(stage)) == 0 })
}

// advance runs the release's services one at a time, until the changes in the source's log are queued at a stage.
// The workers must have been stopped. Only when the stage is WINDOWS is a service, the capture, left running.
func (u *upgrade) advance(stage string, entities []queues) {
	u.t.Helper()
	capture := u.Add("capture")
	for _, q := range entities {
		q.awaitWindow()
	}
	if stage == windows {
		return
	}
	capture.Stop()
	u.drain("deriver", windows, entities)
	if stage == docs {
		u.drain("assembler", roots, entities)
	}
}

func (u *upgrade) drain(service, stage string, entities []queues) {
	u.t.Helper()
	process := u.Add(service)
	for _, q := range entities {
		q.awaitDone(stage)
	}
	process.Stop()
}

// checkDecoding expects today's `rootstream decode` to find in a message all that the release's finds.
func (u *upgrade) checkDecoding(what string, m message) {
	u.t.Helper()
	decode := func(binary string) facts {
		cmd := exec.Command(binary, "decode")
		cmd.Stdin = bytes.NewReader(m.data)
		out, err := cmd.CombinedOutput()
		if err != nil {
			u.t.Fatalf("%s cannot decode %s: %v\n%s", binary, what, err, out)
		}
		return factsOf(u.t, out)
	}
	u.checkKept("decoded, "+what, decode(u.release.binary), decode(rig.Binary(u.t)))
}

// lanes gives the lane of each id in some batches of roots or documents.
func lanes(batches []message) facts {
	found := facts{}
	for _, m := range batches {
		for _, r := range append(m.Roots, m.Documents...) {
			found[r.ID] = m.lane()
		}
	}
	return found
}

// overhear gives the batches of roots that pass while do runs.
func (q queues) overhear(do func()) (batches []message) {
	q.t.Helper()
	conn := q.js.Conn()
	subscription, err := conn.SubscribeSync(fmt.Sprintf("rootstream.%s.roots.*", q.id))
	rig.Must(q.t, err)
	rig.Must(q.t, conn.FlushTimeout(rig.Patience))
	do()
	rig.Must(q.t, conn.FlushTimeout(rig.Patience))
	count, _, err := subscription.Pending()
	rig.Must(q.t, err)
	for range count {
		raw, err := subscription.NextMsg(rig.Patience)
		rig.Must(q.t, err)
		batches = append(batches, readMessage(q.t, raw.Subject, raw.Data))
	}
	rig.Must(q.t, subscription.Unsubscribe())
	return batches
}
