package sqlite

import (
	"reflect"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// A handle is SQLite's own pointer to a connection. It is valid until that closes.
type handle uintptr

// handleOf takes the handle from a private field of the driver. The driver has no other way to it, and
// a cancelled context interrupts a statement only until its first row.
func handleOf(conn driverConn) handle {
	return handle(reflect.ValueOf(conn).Elem().FieldByName("db").Uint())
}

// interrupt makes the connection's running statement fail. Any goroutine may call it.
func (h handle) interrupt() {
	tls := libc.NewTLS()
	defer tls.Close()
	sqlite3.Xsqlite3_interrupt(tls, uintptr(h))
}
