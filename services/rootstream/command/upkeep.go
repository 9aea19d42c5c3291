package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Backup saves the configuration.
type Backup struct {
	File     string `arg:"" optional:"" default:"-" help:"The file to write, which replaces an older one. By default, standard output."`
	Pipeline string `help:"Only this pipeline."`
	Remote
}

// Run writes a file that only its owner may read.
func (c *Backup) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	backup, err := server.Backup(ctx, c.Pipeline)
	if err != nil {
		return err
	}
	if c.File == "-" {
		return s.Out.JSON(backup)
	}
	data, err := json.MarshalIndent(backup, "", "  ")
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(c.File); err == nil && len(old) > 0 {
		if _, err := parseBackup(old); err != nil {
			return fmt.Errorf("%s is no backup and was left as it is; name another file", c.File)
		}
	}
	if err := replaceFile(c.File, append(data, '\n')); err != nil {
		return err
	}
	return answer(s, written{c.File}, true, func() {
		s.Out.Line("Wrote %s. A restore needs the server's secret key too, so keep that apart.", c.File)
	})
}

type written struct {
	File string `json:"file"`
}

// replaceFile leaves either the old file or the whole new one, whatever fails.
func replaceFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; write - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func parseBackup(data []byte) (backup control.Backup, err error) {
	if json.Unmarshal(data, &backup) != nil || backup.Format != control.BackupFormat {
		return backup, control.Refuse(model.BackupUnusable.Issue("this is not a whole backup of Rootstream"))
	}
	return backup, nil
}

// Restore adds a backup's configuration.
type Restore struct {
	File string `arg:"" help:"What backup wrote, or - for standard input."`
	Remote
}

// maxBackupFile allows for the indenting of the largest backup.
const maxBackupFile = 64 << 20

// Run changes nothing that exists.
func (c *Restore) Run(ctx context.Context, s *Session) error {
	in := s.In
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxBackupFile))
	if err != nil {
		return err
	}
	backup, err := parseBackup(data)
	if err != nil {
		return err
	}
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	r, err := server.Restore(ctx, backup)
	if err != nil {
		return err
	}
	return answer(s, r, true, func() {
		s.issues(r.Issues)
		s.Out.Line("Restored %s, %s, %s, %s and %s.", term.Count(len(r.Pipelines), "pipeline"), term.Count(len(r.Entities), "entity"),
			term.Count(r.Users, "user"), term.Count(r.Tokens, "token"), term.Count(r.Policies, "policy"))
		if len(r.Entities) > 0 {
			s.Out.Line("The entities are stopped. Each is copied in full when you start it: %s", term.Cyan("rootstream start "+term.ShellWord(r.Entities[0].Pipeline)))
		}
	})
}

// SupportBundle saves what is needed to diagnose a fault.
type SupportBundle struct {
	File string `arg:"" optional:"" help:"The new zip file, or - for standard output. By default it is named after the time."`
	Remote
}

// Run overwrites nothing.
func (c *SupportBundle) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	data, err := during(ctx, s, saying("Collecting"), func() ([]byte, error) { return server.SupportBundle(ctx) })
	if err != nil {
		return err
	}
	if c.File == "-" {
		_, err := s.Out.Write(data)
		return err
	}
	path := cmp.Or(c.File, time.Now().UTC().Format("rootstream-support-20060102-150405.zip"))
	if err := writeNew(path, data); err != nil {
		return err
	}
	return answer(s, written{path}, true, func() {
		s.Out.Line("Wrote %s. It names tables, columns and hosts, and holds no key, value or credential.", path)
	})
}
