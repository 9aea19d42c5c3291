package tds

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

// Packet types (MS-TDS 2.2.3.1.1).
const (
	packetBatch       = 1
	packetRPC         = 3
	packetReply       = 4
	packetAttention   = 6
	packetTransaction = 14
	packetLogin       = 16
	packetPrelogin    = 18
)

// Packet status bits (MS-TDS 2.2.3.1.2).
const (
	statusLast                 = 0x01
	statusIgnore               = 0x02
	statusReset                = 0x08
	statusResetKeepTransaction = 0x10
)

const (
	headerSize        = 8
	minPacketSize     = 512
	defaultPacketSize = 4096
	maxPacketSize     = 32767
	maxPackets        = 65536    // in one request, as in SQL Server
	sendThreshold     = 32 << 10 // of a reply's bytes that wait for more
)

var errMalformed = errors.New("malformed TDS message")

// message is the joined payload of a run of packets.
type message struct {
	kind   byte
	status byte // of all its packets
	body   []byte
}

// link moves messages over a connection. One goroutine may read while another writes.
type link struct {
	socket     net.Conn
	in         *bufio.Reader
	out        io.Writer
	spid       int
	packetSize int

	pending  []byte // of the message being written
	framed   []byte
	packetID byte
	writeErr error
}

func newLink(socket net.Conn, spid int) *link {
	l := &link{socket: socket, spid: spid, packetSize: defaultPacketSize}
	l.use(socket)
	return l
}

// use changes the transport. It is called only while the client awaits a reply
// or has yet to be read from, so that no buffered input is lost.
func (l *link) use(transport io.ReadWriter) {
	l.in, l.out = bufio.NewReaderSize(transport, maxPacketSize), transport
}

func (l *link) read() (message, error) {
	var m message
	var header [headerSize]byte
	for i := range maxPackets {
		if _, err := io.ReadFull(l.in, header[:]); err != nil {
			return m, err
		}
		size := int(binary.BigEndian.Uint16(header[2:]))
		if size < headerSize || size > maxPacketSize || i > 0 && header[0] != m.kind {
			return m, errMalformed
		}
		m.kind, m.status = header[0], m.status|header[1]
		start := len(m.body)
		m.body = slices.Grow(m.body, size)[:start+size-headerSize]
		if _, err := io.ReadFull(l.in, m.body[start:]); err != nil {
			return m, err
		}
		if m.status&statusLast != 0 {
			return m, nil
		}
	}
	return m, errMalformed
}

// send writes the pending bytes in one call: all of them if they end the message,
// else those that fill packets. The first failure is returned ever after.
func (l *link) send(kind byte, last bool) error {
	room := l.packetSize - headerSize
	rest := l.pending
	l.framed = l.framed[:0]
	for ; len(rest) > room; rest = rest[room:] {
		l.frame(kind, 0, rest[:room])
	}
	if last {
		l.frame(kind, statusLast, rest)
		rest, l.packetID = nil, 0
	}
	l.pending = append(l.pending[:0], rest...)
	if l.writeErr == nil {
		_, l.writeErr = l.out.Write(l.framed)
	}
	return l.writeErr
}

func (l *link) frame(kind, status byte, payload []byte) {
	l.packetID++
	b := append(l.framed, kind, status)
	b = binary.BigEndian.AppendUint16(b, uint16(headerSize+len(payload)))
	b = binary.BigEndian.AppendUint16(b, uint16(l.spid))
	l.framed = append(append(b, l.packetID, 0), payload...)
}
