package agentyard

import (
	"encoding/json"
	"io"
	"io/fs"
	"iter"
	"math"
	"time"

	calls "agentyard/bindings/agentyard_agent_calls"
	"go.bytecodealliance.org/pkg/wit/runtime"
	"go.bytecodealliance.org/pkg/wit/types"
)

// Call is a *Response or a *Pending. Calls run in the host, so several can be under way.
type Call interface {
	io.Closer
	// awaited is nil if reading the call would not wait.
	awaited() *calls.Call
}

// Forever is the timeout that never comes.
const Forever time.Duration = math.MaxInt64

// Wait returns the position of a call that has news or is over, or -1 if the timeout comes first or there are no calls.
func Wait[C Call](timeout time.Duration, pending ...C) int {
	handles := make([]*calls.Call, len(pending))
	for position, call := range pending {
		if handles[position] = call.awaited(); handles[position] == nil {
			return position
		}
	}
	if position, found := calls.Wait(handles, types.Some(milliseconds(timeout))).Get(); found {
		return int(position)
	}
	return -1
}

func milliseconds(duration time.Duration) uint32 {
	return uint32(min(max(math.Ceil(float64(duration)/float64(time.Millisecond)), 0), math.MaxUint32))
}

// Pending is a call that gives any number of pieces, and then a result.
type Pending[Result, Piece any] struct {
	call *calls.Call
	// step gives a piece, or else the result.
	step   func(*calls.Call) (*Piece, Result, error)
	result Result
	err    error
}

// Next waits for the next piece. False means that the call is over, and Result says how it ended.
func (p *Pending[Result, Piece]) Next() (piece Piece, ok bool) {
	if p.call == nil {
		return piece, false
	}
	next, result, err := p.step(p.call)
	if next != nil && err == nil {
		return *next, true
	}
	p.Close()
	p.result, p.err = result, err
	return piece, false
}

// Pieces ranges over what Next gives. Check the error of Result afterwards.
func (p *Pending[Result, Piece]) Pieces() iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for piece, ok := p.Next(); ok && yield(piece); piece, ok = p.Next() {
		}
	}
}

// Result waits for the result, and skips any pieces that were not read.
func (p *Pending[Result, Piece]) Result() (Result, error) {
	for p.call != nil {
		p.Next()
	}
	return p.result, p.err
}

// Close cancels what is left of the call. A peer's task goes on.
func (p *Pending[Result, Piece]) Close() error {
	if p.call != nil {
		p.call.Drop()
		p.call, p.err = nil, fs.ErrClosed
	}
	return nil
}

func (p *Pending[Result, Piece]) awaited() *calls.Call { return p.call }

// start makes a call that takes JSON. If the value cannot be encoded, that is the call's error.
func start[Result, Piece any](
	value any, begin func(string) *calls.Call, step func(*calls.Call) (*Piece, Result, error),
) *Pending[Result, Piece] {
	text, err := json.Marshal(value)
	if err != nil {
		return &Pending[Result, Piece]{err: err}
	}
	return &Pending[Result, Piece]{call: begin(valid(string(text))), step: step}
}

// readJSON decodes the next piece of a call.
func readJSON[T any](call *calls.Call) (value T, err error) {
	next, err := unpack(call.Read())
	if err != nil {
		return value, err
	}
	piece, found := next.Get()
	if !found {
		return value, io.ErrUnexpectedEOF
	}
	defer runtime.Recycle(piece)
	err = json.Unmarshal(piece, &value)
	return value, err
}
