package tds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Tokens (MS-TDS 2.2.7).
const (
	tokenReturnStatus = 0x79
	tokenColumns      = 0x81
	tokenError        = 0xAA
	tokenInfo         = 0xAB
	tokenReturnValue  = 0xAC
	tokenLoginAck     = 0xAD
	tokenRow          = 0xD1
	tokenEnvChange    = 0xE3
	tokenDone         = 0xFD
	tokenDoneProc     = 0xFE
	tokenDoneInProc   = 0xFF
)

// Status bits of the three DONE tokens.
const (
	doneMore      = 0x01
	doneError     = 0x02
	doneCount     = 0x10
	doneAttention = 0x20
)

// ENVCHANGE types.
const (
	envDatabase   = 1
	envLanguage   = 2
	envPacketSize = 4
	envCollation  = 7
	envBegin      = 8
	envCommit     = 9
	envRollback   = 10
	envReset      = 18
)

const (
	commandSelect    = 0xC1
	fatalClass       = 20
	maxMessageLength = 2047
	maxColumns       = 4096
	serverName       = "standin"
)

// done is a DONE token. It is held back until it is known whether more follows.
type done struct {
	token   byte
	status  uint16
	command uint16
	rows    int64
}

// response implements [Response].
type response struct {
	*connection
	ctx       context.Context
	columns   []Column   // of the open result set
	procedure *procedure // during a call
	held      done
	fatal     bool
}

func (w *response) Columns(columns []Column) error {
	if len(columns) == 0 || len(columns) > maxColumns {
		return fmt.Errorf("a result set cannot have %d columns", len(columns))
	}
	for _, column := range columns {
		if !column.Type.valid() {
			return fmt.Errorf("column %q: invalid type %+v", column.Name, column.Type)
		}
	}
	if w.columns != nil {
		w.Done()
	}
	w.release(doneMore)
	w.columns = slices.Clone(columns)
	b := le.AppendUint16(append(w.pending, tokenColumns), uint16(len(columns)))
	for _, column := range columns {
		b = appendColumnType(b, column)
		if layouts[column.Type.Kind].framing == pointed {
			b = append(b, 1, 0, 0) // the table's name: one part, empty
		}
		b = appendName(b, column.Name)
	}
	w.pending = b
	return nil
}

func (w *response) Row(values []any) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if w.columns == nil || len(values) != len(w.columns) {
		return fmt.Errorf("a row has %d values for %d columns", len(values), len(w.columns))
	}
	b := append(w.pending, tokenRow)
	for i, value := range values {
		var err error
		if b, err = appendValue(b, &w.columns[i], value); err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i].Name, err)
		}
	}
	w.pending = b
	if len(b) < sendThreshold {
		return nil
	}
	return w.send(packetReply, false)
}

func (w *response) Done() { w.endStatement(0, 0) }

func (w *response) DoneCount(rows int64) { w.endStatement(doneCount, rows) }

func (w *response) Fail(err error) {
	w.report(err)
	w.endStatement(doneError, 0)
}

func (w *response) Info(message *Error) { w.message(tokenInfo, *message) }

func (w *response) Began() {
	w.transactions++
	w.transaction = le.AppendUint32(le.AppendUint32(nil, w.transactions), uint32(w.spid))
	w.changeBytes(envBegin, w.transaction, nil)
}

func (w *response) Committed() { w.endTransaction(envCommit) }

func (w *response) RolledBack() { w.endTransaction(envRollback) }

func (w *response) endTransaction(change byte) {
	if w.transaction != nil {
		w.changeBytes(change, nil, w.transaction)
		w.transaction = nil
	}
}

func (w *response) UsedDatabase(name string) {
	w.changeText(envDatabase, name, w.database)
	w.database = name
}

func (w *response) changeText(change byte, current, former string) {
	w.token(tokenEnvChange, appendName(appendName([]byte{change}, current), former))
}

func (w *response) changeBytes(change byte, current, former []byte) {
	w.token(tokenEnvChange, slices.Concat([]byte{change, byte(len(current))}, current, []byte{byte(len(former))}, former))
}

// report sends the messages of err, unless the request was cancelled.
func (w *response) report(err error) {
	if w.ctx.Err() != nil {
		return
	}
	for _, e := range messages(err) {
		e.Class = cmp.Or(e.Class, 16)
		w.fatal = w.fatal || e.Class >= fatalClass
		w.message(tokenError, e)
	}
}

func messages(err error) []Error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		var all []Error
		for _, part := range joined.Unwrap() {
			all = append(all, messages(part)...)
		}
		return all
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return []Error{*e}
	}
	return []Error{{Number: 50000, Message: err.Error()}}
}

func (w *response) message(token byte, e Error) {
	b := append(le.AppendUint32(nil, uint32(e.Number)), cmp.Or(e.State, 1), e.Class)
	b = appendCounted(b, e.Message, 2, maxMessageLength)
	b = appendName(appendName(b, serverName), e.Procedure)
	w.token(token, le.AppendUint32(b, uint32(cmp.Or(e.Line, 1))))
}

// token appends a token that states its length.
func (w *response) token(token byte, body []byte) {
	// A rollback belongs to the statement whose failure caused it: clients stop
	// reading at that statement's DONE.
	if token != tokenEnvChange || w.held.status&doneError == 0 {
		w.release(doneMore)
	}
	w.pending = append(le.AppendUint16(append(w.pending, token), uint16(len(body))), body...)
}

func (w *response) endStatement(status uint16, rows int64) {
	if w.procedure != nil {
		w.end(tokenDoneInProc, status, rows)
	} else {
		w.end(tokenDone, status, rows)
	}
}

func (w *response) end(token byte, status uint16, rows int64) {
	w.release(doneMore)
	w.held = done{token: token, status: status, rows: rows}
	if w.columns != nil {
		w.held.command, w.columns = commandSelect, nil
	}
}

// release writes the held DONE token, if there is one.
func (w *response) release(more uint16) {
	if w.held.token == 0 {
		return
	}
	b := le.AppendUint16(append(w.pending, w.held.token), w.held.status|more)
	w.pending = le.AppendUint64(le.AppendUint16(b, w.held.command), uint64(w.held.rows))
	w.held = done{}
}

// finish sends the rest of the reply, and reports whether the connection goes on.
func (w *response) finish() bool {
	if w.held.token == 0 {
		w.Done()
	}
	w.release(0)
	return w.send(packetReply, true) == nil && !w.fatal
}
