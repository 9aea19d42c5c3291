package tds

import "encoding/binary"

// le is the byte order of everything but packet headers and PRELOGIN.
var le = binary.LittleEndian

// cursor reads a message's fields. Past the end it yields zeros and sets err, so
// that a parser checks once.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.rest = nil
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.fail(errMalformed)
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint8() uint8 { return uint8(unsigned(c.take(1))) }

// number reads an unsigned integer of up to four bytes.
func (c *cursor) number(size int) int { return int(unsigned(c.take(size))) }

// name reads a B_VARCHAR.
func (c *cursor) name() string { return c.text(c.number(1)) }

func (c *cursor) text(characters int) string { return decodeUTF16(c.take(2 * characters)) }

// unsigned decodes a little-endian integer of up to eight bytes.
func unsigned(b []byte) uint64 {
	var n uint64
	for i, x := range b {
		n |= uint64(x) << (8 * i)
	}
	return n
}

// appendUnsigned appends the low size bytes of n, little-endian.
func appendUnsigned(b []byte, n uint64, size int) []byte {
	return le.AppendUint64(b, n)[:len(b)+size]
}

// putUnsigned overwrites b with the low bytes of n, little-endian.
func putUnsigned(b []byte, n int) {
	for i := range b {
		b[i] = byte(n >> (8 * i))
	}
}
