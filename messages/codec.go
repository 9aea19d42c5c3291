package messages

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"
)

// An encoded message starts with "RS", followed by one byte each for the format's version, the kind and the packing. The msgpack
// follows. This prefix is in the body, not in NATS headers, because the nats CLI passes only the body to a --translate command.
const (
	magic = "RS"
	// Version is the format that this release writes, and the newest that it reads.
	// Version 2 only added fields, so a message of version 1 is read as it is.
	Version    = 2
	prefixSize = len(magic) + 3

	plain      = 0
	compressed = 1 // an S2 block

	compressFrom = 4 << 10
	maxUnpacked  = 1 << 30
)

type kind byte

const (
	kindWindow     kind = 'W'
	kindRoots      kind = 'R'
	kindDocuments  kind = 'D'
	kindCheckpoint kind = 'C'
	kindReport     kind = 'P'
	kindSpill      kind = 'S'
	kindChanges    kind = 'L'
	kindPositions  kind = 'O'
	kindPiece      kind = 'E'
)

func (*Window) kind() kind     { return kindWindow }
func (*Roots) kind() kind      { return kindRoots }
func (*Documents) kind() kind  { return kindDocuments }
func (*Checkpoint) kind() kind { return kindCheckpoint }
func (*Report) kind() kind     { return kindReport }
func (*Spill) kind() kind      { return kindSpill }
func (*Changes) kind() kind    { return kindChanges }
func (*Positions) kind() kind  { return kindPositions }
func (*Piece) kind() kind      { return kindPiece }

var (
	// ErrTooNew is the error for a message that a later release wrote.
	ErrTooNew = errors.New("the message was written by a later release of Rootstream")
	// ErrUnreadable is the error for bytes that are not a valid message.
	ErrUnreadable = errors.New("not a Rootstream message")
)

// buffers pools the buffers for encoding and decoding, so that none has to grow to a batch's size for every message.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// maxPooled is the size of the largest buffer that goes back to the pool. A buffer that grew for a rare large document would waste
// memory there.
const maxPooled = 8 << 20

func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooled {
		buffers.Put(buffer)
	}
}

// Encode gives the bytes of a message.
func Encode(m Message) ([]byte, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffer)
	buffer.Reset()
	buffer.WriteString(magic)
	buffer.Write([]byte{Version, byte(m.kind()), plain})
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(m); err != nil {
		return nil, fmt.Errorf("encode %T: %w", m, err)
	}
	data := buffer.Bytes()
	if len(data) < compressFrom {
		return bytes.Clone(data), nil
	}
	data[prefixSize-1] = compressed
	if len(data) > maxPooled {
		packed := make([]byte, prefixSize+s2.MaxEncodedLen(len(data)))
		copy(packed, data[:prefixSize])
		return packed[:prefixSize+len(s2.Encode(packed[prefixSize:], data[prefixSize:]))], nil
	}
	packed := buffers.Get().(*bytes.Buffer)
	defer recycle(packed)
	return slices.Concat(data[:prefixSize], s2.Encode(sized(packed, s2.MaxEncodedLen(len(data))), data[prefixSize:])), nil
}

// sized returns a slice of the given length that uses the buffer's memory.
func sized(buffer *bytes.Buffer, size int) []byte {
	buffer.Reset()
	buffer.Grow(size)
	return buffer.AvailableBuffer()[:size]
}

// Decode reads a message of any kind. Its errors wrap ErrTooNew or ErrUnreadable.
func Decode(data []byte) (Message, error) {
	if len(data) < prefixSize || string(data[:len(magic)]) != magic {
		return nil, ErrUnreadable
	}
	version, k, packing, body := data[2], kind(data[3]), data[4], data[prefixSize:]
	if version > Version {
		return nil, fmt.Errorf("%w: its format is %d, and this release reads up to %d", ErrTooNew, version, Version)
	}
	m := newMessage(k)
	if m == nil || packing > compressed {
		return nil, fmt.Errorf("%w: unknown kind or packing", ErrUnreadable)
	}
	if packing == compressed {
		size, err := s2.DecodedLen(body)
		if err == nil && size <= maxUnpacked {
			buffer := buffers.Get().(*bytes.Buffer)
			defer recycle(buffer) // safe, because the decoded message shares no memory with the buffer
			body, err = s2.Decode(sized(buffer, size), body)
		}
		if err != nil || size > maxUnpacked {
			return nil, fmt.Errorf("%w: it cannot be unpacked", ErrUnreadable)
		}
	}
	if err := msgpack.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return m, nil
}

func newMessage(k kind) Message {
	switch k {
	case kindWindow:
		return new(Window)
	case kindRoots:
		return new(Roots)
	case kindDocuments:
		return new(Documents)
	case kindCheckpoint:
		return new(Checkpoint)
	case kindReport:
		return new(Report)
	case kindSpill:
		return new(Spill)
	case kindChanges:
		return new(Changes)
	case kindPositions:
		return new(Positions)
	case kindPiece:
		return new(Piece)
	}
	return nil
}
