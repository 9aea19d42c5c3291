//go:build !linux && !darwin

package sqlite

// pendingLock never sees a waiting writer on this system.
func (handle) pendingLock() func() bool {
	return func() bool { return false }
}
