//go:build !linux && !darwin

package sqlite

const seesWaitingWriters = false

// pendingLock never sees a waiting writer on this system.
func (handle) pendingLock() func() bool {
	return func() bool { return false }
}
