//go:build linux || darwin

package sqlite

import (
	"syscall"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

const seesWaitingWriters = true

// pendingByte is the byte of the file that a writer locks while it waits for the readers to end, and until it has committed.
const pendingByte = 1 << 30

// pendingLock returns a function that reports whether another process holds the file's PENDING lock.
//
// It asks through SQLite's own descriptor. Closing a second one would drop every lock that this process has on the file.
func (h handle) pendingLock() func() bool {
	const pointerSize = int(unsafe.Sizeof(h))
	tls := libc.NewTLS()
	defer tls.Close()
	answer := tls.Alloc(pointerSize)
	defer tls.Free(pointerSize)
	if sqlite3.Xsqlite3_file_control(tls, uintptr(h), 0, sqlite3.SQLITE_FCNTL_FILE_POINTER, answer) != sqlite3.SQLITE_OK {
		return func() bool { return false }
	}
	descriptor := libc.AtomicLoadPInt32(libc.AtomicLoadPUintptr(answer) + unsafe.Offsetof(sqlite3.TunixFile{}.Fh))
	return func() bool {
		lock := syscall.Flock_t{Type: syscall.F_RDLCK, Start: pendingByte, Len: 1}
		return syscall.FcntlFlock(uintptr(descriptor), syscall.F_GETLK, &lock) == nil && lock.Type != syscall.F_UNLCK
	}
}
