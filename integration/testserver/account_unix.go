//go:build unix

package testserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// An Account is the user that a server runs as.
type Account struct {
	// credential is nil for the current user.
	credential *syscall.Credential
}

// Unprivileged is the current user, unless that is root, whom some servers refuse. Then it is the named user, or else nobody.
func Unprivileged(name string) (*Account, error) {
	if os.Geteuid() != 0 {
		return &Account{}, nil
	}
	other, err := user.Lookup(name)
	if err != nil {
		if other, err = user.Lookup("nobody"); err != nil {
			return nil, fmt.Errorf("the server does not run as root, and there is no other user: %w", err)
		}
	}
	uid, uidErr := strconv.ParseUint(other.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(other.Gid, 10, 32)
	return &Account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
}

// Own gives the account a folder with all that is in it. It follows no links.
func (a *Account) Own(dir string) error {
	if a.credential == nil {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid)))
	})
}

// Assign makes cmd run as the account.
func (a *Account) Assign(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
}

// Detach is like Assign, and also puts cmd out of reach of a signal to this process's group.
func (a *Account) Detach(cmd *exec.Cmd) {
	a.Assign(cmd)
	cmd.SysProcAttr.Setsid = true
}
