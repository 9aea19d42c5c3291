package tds

import (
	"context"
	"errors"
	"fmt"
)

// connection is the state of one client that outlasts a request.
type connection struct {
	*link
	session      Session
	database     string
	transaction  []byte // the open transaction's descriptor
	transactions uint32 // begun so far
}

// request is a message and the context that its attention cancels.
type request struct {
	message
	ctx context.Context
}

// receive reads on while a request runs, to notice an attention or a hang-up.
func (c *connection) receive(ctx context.Context, requests chan<- request) {
	cancelLatest := func() {}
	for {
		m, err := c.read()
		if err != nil {
			return
		}
		// A client sends nothing but an attention until it has the whole reply, so
		// any message means that the latest request is either over or unwanted.
		cancelLatest()
		requestCtx, cancel := context.WithCancel(ctx)
		cancelLatest = cancel
		select {
		case requests <- request{m, requestCtx}:
		case <-ctx.Done():
			cancel()
			return
		}
	}
}

// answer replies to one request, and reports whether the connection goes on.
func (c *connection) answer(ctx context.Context, r request) bool {
	w := &response{connection: c, ctx: r.ctx}
	switch {
	case r.kind == packetAttention:
		w.end(tokenDone, doneAttention, 0)
	case r.status&statusIgnore != 0:
		w.end(tokenDone, doneError, 0)
	default:
		if err := c.execute(r, w); err != nil {
			w.Fail(err)
		}
	}
	return ctx.Err() == nil && w.finish()
}

func (c *connection) execute(r request, w *response) error {
	if r.kind != packetBatch && r.kind != packetRPC && r.kind != packetTransaction {
		return fmt.Errorf("TDS messages of type %d are not implemented", r.kind)
	}
	if r.status&(statusReset|statusResetKeepTransaction) != 0 {
		if err := c.reset(r.status&statusResetKeepTransaction != 0, w); err != nil {
			w.fatal = true
			return err
		}
	}
	in := &cursor{rest: r.body}
	in.take(in.number(4) - 4) // ALL_HEADERS, whose length counts itself
	if in.err != nil {
		return in.err
	}
	switch r.kind {
	case packetRPC:
		return c.call(r.ctx, in, w)
	case packetTransaction:
		return c.transact(r.ctx, in, w)
	default:
		return c.session.Batch(r.ctx, decodeUTF16(in.rest), w)
	}
}

func (c *connection) reset(keepTransaction bool, w *response) error {
	if err := c.session.Reset(keepTransaction); err != nil {
		return err
	}
	if !keepTransaction {
		w.RolledBack()
	}
	w.changeBytes(envReset, nil, nil)
	if database := c.session.Database(); database != c.database {
		w.UsedDatabase(database)
	}
	return nil
}

// Transaction manager request types (MS-TDS 2.2.6.9).
const (
	requestBegin    = 5
	requestCommit   = 7
	requestRollback = 8
	requestSave     = 9
)

func (c *connection) transact(ctx context.Context, in *cursor, w *response) error {
	// Names are counted in bytes here, unlike everywhere else.
	name := func() string { return decodeUTF16(in.take(in.number(1))) }
	var steps []Transaction
	begins := false
	switch kind := in.number(2); kind {
	case requestBegin:
		begins = true
	case requestCommit:
		steps = append(steps, Transaction{Action: Commit, Name: name()})
		begins = in.uint8()&1 != 0
	case requestRollback:
		steps = append(steps, Transaction{Action: Rollback, Name: name()})
		begins = in.uint8()&1 != 0
	case requestSave:
		steps = append(steps, Transaction{Action: Save, Name: name()})
	default:
		in.fail(errors.New("distributed transactions are not implemented"))
	}
	if begins {
		level := Isolation(in.uint8())
		if level > Snapshot {
			in.fail(errMalformed)
		}
		steps = append(steps, Transaction{Action: Begin, Isolation: level, Name: name()})
	}
	if in.err != nil {
		return in.err
	}
	for _, step := range steps {
		if err := c.session.Transact(ctx, step, w); err != nil {
			return err
		}
	}
	return nil
}
