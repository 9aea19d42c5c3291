//go:build unix

package opensearchtest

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

// runUnprivileged starts a command. OpenSearch refuses root, so root hands the command and its home to the user nobody.
func runUnprivileged(command *exec.Cmd, home string) error {
	if os.Geteuid() != 0 {
		return command.Start()
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return fmt.Errorf("OpenSearch does not run as root, and there is no other user: %w", err)
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	err = filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(uid), int(gid)))
	})
	if err != nil {
		return err
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return command.Start()
}
