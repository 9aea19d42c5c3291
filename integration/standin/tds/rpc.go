package tds

import (
	"context"
	"errors"
	"fmt"
)

const (
	procedureByNumber = 0xFFFF
	nextCall          = 0xFF // separates the calls of one request
	paramOutput       = 0x01
	paramDefault      = 0x02
	maxParams         = 2100
)

// numberedProcedures may be called by number (MS-TDS 2.2.6.6).
var numberedProcedures = map[int]string{
	1: "sp_cursor", 2: "sp_cursoropen", 3: "sp_cursorprepare", 4: "sp_cursorexecute",
	5: "sp_cursorprepexec", 6: "sp_cursorunprepare", 7: "sp_cursorfetch", 8: "sp_cursoroption",
	9: "sp_cursorclose", 10: "sp_executesql", 11: "sp_prepare", 12: "sp_execute",
	13: "sp_prepexec", 14: "sp_prepexecrpc", 15: "sp_unprepare",
}

var errTooManyParams = &Error{
	Number: 8003,
	Message: "The incoming request has too many parameters. The server supports a maximum of 2100 parameters. " +
		"Reduce the number of parameters and resend the request.",
}

// procedure is a call in progress and what it will return.
type procedure struct {
	params  []Param
	status  int32
	outputs map[int][]byte // RETURNVALUE tokens by parameter
}

// call executes each call of an RPC request.
func (c *connection) call(ctx context.Context, in *cursor, w *response) error {
	for {
		call := readCall(in)
		if in.err != nil {
			return in.err
		}
		w.procedure = &procedure{params: call.Params}
		err := c.session.Call(ctx, call, w)
		if err == nil {
			err = w.returnValues()
		}
		w.procedure = nil
		if err != nil {
			w.report(err)
			w.end(tokenDoneProc, doneError, 0)
		} else {
			w.end(tokenDoneProc, 0, 0)
		}
		if len(in.rest) == 0 || ctx.Err() != nil || w.fatal {
			return nil
		}
	}
}

func readCall(in *cursor) Call {
	var call Call
	if length := in.number(2); length == procedureByNumber {
		call.Procedure = numberedProcedures[in.number(2)]
	} else {
		call.Procedure = in.text(length)
	}
	if call.Procedure == "" {
		in.fail(errMalformed)
	}
	in.take(2) // options, which concern plan and metadata caching
	for len(in.rest) > 0 {
		if in.rest[0] == nextCall {
			in.take(1)
			break
		}
		if len(call.Params) == maxParams {
			in.fail(errTooManyParams)
			break
		}
		p := Param{Name: in.name()}
		flags := in.uint8()
		p.Output, p.Default = flags&paramOutput != 0, flags&paramDefault != 0
		p.Type, p.Value = readTyped(in)
		if in.err != nil {
			in.err = badParam(len(call.Params)+1, p.Name, in.err)
		}
		call.Params = append(call.Params, p)
	}
	return call
}

func badParam(position int, name string, cause error) error {
	number := int32(8009)
	if errors.Is(cause, errRange) {
		number = 8023
	}
	return &Error{Number: number, Message: fmt.Sprintf("The incoming tabular data stream (TDS) remote procedure "+
		"call (RPC) protocol stream is incorrect. Parameter %d (%q): %v.", position, name, cause)}
}

func (w *response) ReturnStatus(status int32) {
	if w.procedure != nil {
		w.procedure.status = status
	}
}

func (w *response) Output(index int, value any) error {
	if w.procedure == nil || index < 0 || index >= len(w.procedure.params) || !w.procedure.params[index].Output {
		return fmt.Errorf("parameter %d is not an output parameter", index)
	}
	p := w.procedure.params[index]
	b := le.AppendUint16([]byte{tokenReturnValue}, uint16(index))
	b = append(appendName(b, p.Name), paramOutput)
	column := Column{Type: p.Type, Nullable: true}
	b, err := appendValue(appendColumnType(b, column), &column, value)
	if err != nil {
		return fmt.Errorf("output parameter %s: %w", p.Name, err)
	}
	if w.procedure.outputs == nil {
		w.procedure.outputs = map[int][]byte{}
	}
	w.procedure.outputs[index] = b
	return nil
}

// returnValues sends the call's status and output parameters.
func (w *response) returnValues() error {
	w.release(doneMore)
	w.pending = le.AppendUint32(append(w.pending, tokenReturnStatus), uint32(w.procedure.status))
	for i, p := range w.procedure.params {
		if p.Output && w.procedure.outputs[i] == nil {
			if err := w.Output(i, p.Value); err != nil {
				return err
			}
		}
		w.pending = append(w.pending, w.procedure.outputs[i]...)
	}
	return nil
}
