package tds

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
)

// Offsets in a LOGIN7 message (MS-TDS 2.2.6.4).
const (
	loginVersion     = 4
	loginPacketSize  = 8
	loginTypeFlags   = 26
	loginHost        = 36
	loginUser        = 40
	loginPassword    = 44
	loginApplication = 48
	loginDatabase    = 68
	loginFixedSize   = 94
)

const (
	version74      = 0x74000004
	readOnlyIntent = 0x20
	interfaceTSQL  = 1
)

type login7 struct {
	Login
	version    uint32
	packetSize int
}

func parseLogin(m message) (login7, error) {
	if m.kind != packetLogin || len(m.body) < loginFixedSize {
		return login7{}, errMalformed
	}
	var err error
	field := func(at int) []byte {
		start, size := int(le.Uint16(m.body[at:])), 2*int(le.Uint16(m.body[at+2:]))
		if start+size > len(m.body) {
			err = errMalformed
			return nil
		}
		return m.body[start : start+size]
	}
	var password []byte
	for _, x := range field(loginPassword) {
		password = append(password, bits.RotateLeft8(x^0xA5, 4))
	}
	login := login7{
		Login: Login{
			User:        decodeUTF16(field(loginUser)),
			Password:    decodeUTF16(password),
			Database:    decodeUTF16(field(loginDatabase)),
			Application: decodeUTF16(field(loginApplication)),
			Host:        decodeUTF16(field(loginHost)),
			ReadOnly:    m.body[loginTypeFlags]&readOnlyIntent != 0,
		},
		version:    le.Uint32(m.body[loginVersion:]),
		packetSize: defaultPacketSize,
	}
	if size := le.Uint32(m.body[loginPacketSize:]); size != 0 {
		login.packetSize = int(min(max(size, minPacketSize), maxPacketSize))
	}
	return login, err
}

// logIn answers a login, and reports whether the connection now has a session.
func (c *connection) logIn(ctx context.Context, handler Handler, login login7) bool {
	w := &response{connection: c, ctx: ctx}
	var err error
	if login.version < version74 {
		err = fmt.Errorf("this server speaks TDS 7.4, not version %#x", login.version)
	} else {
		c.session, err = handler.Login(ctx, login.Login)
	}
	if err != nil {
		w.Fail(err)
		w.finish()
		return false
	}

	c.database = "master"
	w.UsedDatabase(c.session.Database())
	w.Info(&Error{Number: 5701, State: 2, Message: fmt.Sprintf("Changed database context to '%s'.", c.database)})
	w.changeBytes(envCollation, collations[SQLLatin1CIAS][:], nil)
	w.changeText(envLanguage, "us_english", "")
	ack := binary.BigEndian.AppendUint32([]byte{interfaceTSQL}, version74)
	w.token(tokenLoginAck, append(appendName(ack, "Microsoft SQL Server"), serverVersion[:]...))
	w.changeText(envPacketSize, strconv.Itoa(login.packetSize), strconv.Itoa(defaultPacketSize))
	c.packetSize = login.packetSize
	w.finish() // if it fails, so does the next read
	return true
}
