package postgrestest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/rootstream/rootstream/integration/testserver"
)

// Copy starts a second primary from a base backup of the cluster. It has the same system identifier, and no slots.
func (c *Cluster) Copy() (*Cluster, error) { return c.fromBackup() }

// Standby starts a standby of the cluster, which replicates through a physical slot called standby.
func (c *Cluster) Standby() (*Cluster, error) {
	return c.fromBackup("--write-recovery-conf", "--create-slot", "--slot", "standby", "--dbname", "dbname=postgres")
}

func (c *Cluster) fromBackup(options ...string) (_ *Cluster, err error) {
	copied := &Cluster{programs: c.programs, owner: c.owner}
	if copied.dir, err = os.MkdirTemp("", "postgrestest-"); err != nil {
		return nil, err
	}
	if err := errors.Join(copied.owner.Own(copied.dir), copied.startJanitor()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(copied.dir))
	}
	options = append(options, "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(c.port), "-U", "postgres", "-c", "fast", "--no-sync")
	err = copied.run("pg_basebackup", options...)
	if err == nil {
		copied.port, err = testserver.FreePort()
	}
	if err == nil {
		err = copied.Start()
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// Snapshot stops the cluster, copies its files with the slots, and starts it again. The result does the same to put them back.
func (c *Cluster) Snapshot() (restore func() error, err error) {
	data, saved := filepath.Join(c.dir, "data"), filepath.Join(c.dir, "snapshot")
	whileStopped := func(act func() error) error {
		if err := c.Stop(); err != nil {
			return err
		}
		return errors.Join(act(), c.Start())
	}
	restore = func() error {
		return whileStopped(func() error { return errors.Join(os.RemoveAll(data), os.Rename(saved, data)) })
	}
	return restore, whileStopped(exec.Command("cp", "-Rp", data, saved).Run)
}
