package opensearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	// bulkBytes bounds a request, unless it has only one document.
	bulkBytes = 5 << 20
	// actionBytes is about what an action's line takes besides the id.
	actionBytes = 96
	// With require_alias, a write to an index that has been deleted fails, and does not create another.
	bulkPath = "/_bulk?require_alias=true&timeout=30s&filter_path=items.*.status,items.*.error.type,items.*.error.reason"
)

// An action stores or deletes one document, if its id still holds what was read.
type action struct {
	target.Document
	// place is the document's index in its batch.
	place int
	was   entry
}

func (a action) size() int { return actionBytes + len(a.ID) + len(a.Body) }

func (a action) appendTo(request []byte) []byte {
	verb := "create"
	switch {
	case a.Body == nil:
		verb = "delete"
	case a.was.Found:
		verb = "index"
	}
	request = append(append(append(request, `{"`...), verb...), `":{"_id":`...)
	request = document.AppendString(request, a.ID)
	if a.was.Found {
		request = fmt.Appendf(request, `,"if_seq_no":%d,"if_primary_term":%d`, a.was.SeqNo, a.was.Term)
	}
	request = append(request, "}}\n"...)
	if a.Body != nil {
		request = append(append(request, a.Body...), '\n')
	}
	return request
}

// retries are the places of the documents that have to be read and sent again.
type retries struct{ changed, pushedBack []int }

// sendAll sends the actions in requests of bounded size, and notes the result of each that is settled.
func (w indexWrite) sendAll(ctx context.Context, actions []action) (again retries, err error) {
	for len(actions) > 0 && err == nil {
		count, size := 1, actions[0].size()
		for count < len(actions) && size+actions[count].size() <= bulkBytes {
			size += actions[count].size()
			count++
		}
		err = w.send(ctx, actions[:count], size, &again)
		actions = actions[count:]
	}
	return again, err
}

// An item is the server's answer to one action.
type item struct {
	Status int
	Error  refusal
}

func (w indexWrite) send(ctx context.Context, actions []action, size int, again *retries) error {
	request := make([]byte, 0, size)
	for _, a := range actions {
		request = a.appendTo(request)
	}
	var answer struct {
		Items []struct{ Create, Index, Delete item }
	}
	err := w.client.send(ctx, http.MethodPost, pathOf(w.index.writeAlias())+bulkPath, request, &answer)
	switch refused := refusalOf(err); {
	case refused.status == http.StatusRequestEntityTooLarge:
		return w.sendHalves(ctx, actions, size, again)
	case refused.isPushback():
		for _, a := range actions {
			again.pushedBack = append(again.pushedBack, a.place)
		}
		return nil
	case err != nil:
		return w.failure(ctx, err)
	case len(answer.Items) != len(actions):
		return w.failure(ctx, errStrangeAnswer)
	}
	var worst error
	for n, answered := range answer.Items {
		err := w.judge(actions[n], cmp.Or(answered.Create, answered.Index, answered.Delete), again)
		if err != nil && (worst == nil || !hadNoEffect(err)) {
			worst = err
		}
	}
	return w.failure(ctx, worst)
}

// sendHalves deals with a server or a proxy that takes less than bulkBytes.
func (w indexWrite) sendHalves(ctx context.Context, actions []action, size int, again *retries) error {
	if len(actions) > 1 {
		half := len(actions) / 2
		if err := w.send(ctx, actions[:half], size/2, again); err != nil {
			return err
		}
		return w.send(ctx, actions[half:], size/2, again)
	}
	a := actions[0]
	if a.Body == nil {
		return w.failure(ctx, &refusal{status: http.StatusRequestEntityTooLarge})
	}
	w.results[a.place] = target.Result{Outcome: target.TooLarge, Reason: fmt.Sprintf("the server takes no request of %d bytes", len(a.Body))}
	return nil
}

// judge notes what became of an action. It returns an error for a failure that is not the document's own.
func (w indexWrite) judge(a action, answered item, again *retries) error {
	refused := answered.Error
	refused.status = answered.Status
	done := answered.Status == http.StatusOK || answered.Status == http.StatusCreated
	switch {
	case done && a.Body == nil:
		w.results[a.place] = target.Result{Outcome: target.Deleted}
	case done:
		w.results[a.place] = target.Result{Outcome: target.Written}
	case answered.Status == http.StatusConflict:
		again.changed = append(again.changed, a.place)
	case refused.isPushback():
		again.pushedBack = append(again.pushedBack, a.place)
	case refused.isAboutDocument() && a.Body != nil:
		w.results[a.place] = target.Result{Outcome: target.Refused, Reason: refused.aboutDocument()}
	default:
		return new(refused)
	}
	return nil
}

func (w indexWrite) failure(ctx context.Context, err error) error {
	explained := explain(ctx, err, "write to the index "+w.index.name)
	if err == nil || hadNoEffect(err) {
		return explained
	}
	return errors.Join(explained, target.ErrAmbiguous)
}
