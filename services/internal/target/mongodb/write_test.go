package mongodb_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

const uniqueNames = `{"createIndexes": "items", "indexes": [{"name": "one_name", "key": {"name": 1}, "unique": true}]}`

// named gives the items from 0 on these names. An empty name deletes its item.
func named(names ...string) []target.Document {
	docs := make([]target.Document, len(names))
	for i, name := range names {
		if docs[i] = targettest.Item(i, name); name == "" {
			docs[i] = targettest.Gone(i)
		}
	}
	return docs
}

func postponed(docs []target.Document) target.Batch {
	return target.Batch{Documents: docs, Postponed: true}
}

func TestAUniqueIndex(t *testing.T) {
	p := newPlace(t)
	p.run(uniqueNames)
	f := p.prepared()
	f.Writes(target.Written, named("a", "b", "c")...)
	f.Writes(target.Written, named("b", "c", "a")...)
	f.WritesBatch(target.Batch{Documents: named("c", "", "a", "b")}, target.Written, target.Deleted, target.Unchanged, target.Written)
	f.Holds(named("c", "", "a", "b")...)

	// Item 1 wants the name that item 3 keeps. Items 0 and 2 only swap theirs.
	results := f.WritesBatch(postponed(named("a", "b", "c")), target.Written, target.Clashed, target.Written)
	if !strings.Contains(results[1].Reason, "one_name") {
		t.Errorf("the reason is %q", results[1].Reason)
	}
	results = f.WritesBatch(target.Batch{Documents: named("b", "x")}, target.Clashed, target.Written)
	if results[0].Reason != "" {
		t.Errorf("a first clash has the reason %q", results[0].Reason)
	}
	f.Holds(named("a", "x", "c", "b")...)
}

func withoutTransactions(t *testing.T, p *place) {
	p.run(uniqueNames)
	f := p.prepared()
	f.Writes(target.Written, named("a", "b", "c", "d")...)
	f.WritesBatch(postponed(named("b", "c", "d", "e")), target.Written, target.Written, target.Written, target.Written)
	if results := f.WritesBatch(postponed(named("c", "b")), target.Clashed, target.Clashed); results[0].Reason == "" {
		t.Error("a swap that can never be written has no reason")
	}
	f.Holds(named("b", "c", "d", "e")...)
}

func TestAValidatorOrAnIndexRejectsADocument(t *testing.T) {
	for command, want := range map[string]string{
		`{"create": "items", "validator": {"name": {"$ne": "bad"}}}`:                              "specifiedAs",
		`{"createIndexes": "items", "indexes": [{"name": "where", "key": {"name": "2dsphere"}}]}`: "geo",
	} {
		p := newPlace(t)
		p.run(command)
		f := p.prepared()
		f.Writes(target.Written, target.Document{ID: "[0]", Body: []byte(`{"id":0}`)})
		docs := append(named("bad", "bad"), target.Document{ID: "[2]", Body: []byte(`{"id":2}`)})
		for _, result := range f.WritesBatch(target.Batch{Documents: docs}, target.Rejected, target.Rejected, target.Written)[:2] {
			if !strings.Contains(result.Reason, want) {
				t.Errorf("the reason is %q, want %q in it", result.Reason, want)
			}
		}
	}
}

// failNext has the server fail the target's next command of a name. The server has one such fail point, so these tests take turns.
func (p *place) failNext(command, how string) {
	p.runIn(p.server.Client.Database("admin"), fmt.Sprintf(
		`{"configureFailPoint": "failCommand", "mode": {"times": 1}, "data": {"failCommands": [%q], "appName": %q, %s}}`,
		command, p.db.Name(), how))
}

const noMajority = `"writeConcernError": {"code": 64, "codeName": "WriteConcernTimeout", "errmsg": "waiting for replication timed out"}`

func TestAWriteWhoseOutcomeIsUnknownIsAmbiguous(t *testing.T) {
	p := newPlace(t)
	f := p.prepared()
	for _, how := range []string{`"closeConnection": true`, `"errorCode": 11602`, noMajority} {
		for i, command := range []string{"insert", "update", "delete"} {
			batch := target.Batch{Documents: named([]string{"hunter2", "hunter3", ""}[i])}
			p.failNext(command, how)
			_, err := f.Write(t.Context(), batch)
			if !errors.Is(err, target.ErrAmbiguous) || !model.HasCode(err, model.TargetUnavailable) || model.IsFatal(err) ||
				strings.Contains(err.Error(), "hunter") {
				t.Errorf("%s with %s gave %v", command, how, err)
			}
			_, err = f.Write(t.Context(), batch)
			must(t, err)
			f.Holds(batch.Documents...)
		}
	}

	p.failNext("find", `"errorCode": 8`)
	if _, err := f.Write(t.Context(), target.Batch{Documents: named("a")}); err == nil || errors.Is(err, target.ErrAmbiguous) {
		t.Errorf("a failure before anything was sent gave %v", err)
	}
}

func TestALoginThatIsInterruptedIsAnOutage(t *testing.T) {
	p := newPlace(t)
	for _, how := range []string{`"closeConnection": true`, `"errorCode": 91`} {
		p.failNext("saslContinue", how)
		if err := p.Ping(t.Context()); model.IsFatal(err) || model.HasCode(err, model.AuthenticationFailed) {
			t.Errorf("%s gave %v", how, err)
		}
	}
}

func TestAnEqualDocumentCountsOnlyOnceAMajorityHasIt(t *testing.T) {
	p := newPlace(t)
	f := p.prepared()
	f.Writes(target.Written, named("a")...)
	p.failNext("delete", noMajority)
	if _, err := f.Write(t.Context(), target.Batch{Documents: named("a")}); !model.HasCode(err, model.TargetUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestTheURLCannotWeakenAWrite(t *testing.T) {
	p := newPlace(t)
	p.Target = open(t, model.Target{URL: p.url() + "&w=0&journal=false&readPreference=secondary&maxStalenessSeconds=90&retryWrites=true"})
	f := p.prepared()
	command := p.profiled(func() { f.Writes(target.Written, named("a")...) })["insert"][0].Lookup("command").Document()
	concern := command.Lookup("writeConcern").Document()
	if concern.Lookup("w").StringValue() != "majority" || !concern.Lookup("j").Boolean() || command.Lookup("ordered").Boolean() ||
		!command.Lookup("txnNumber").IsZero() {
		t.Errorf("the command is %s", command)
	}
}
