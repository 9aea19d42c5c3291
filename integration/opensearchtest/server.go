// Package opensearchtest runs private OpenSearch servers for tests and the load test. They listen on free loopback ports, and are
// gone soon after the process that started them, however that process ends.
package opensearchtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rootstream/rootstream/integration/testserver"
)

// ErrNotInstalled says that no OpenSearch server can run on this machine.
var ErrNotInstalled = fmt.Errorf("OpenSearch is %w: opensearch is not on PATH (conda-forge package: opensearch)",
	testserver.ErrNotInstalled)

// patience is how long a server may take to start on a busy machine.
const patience = 10 * time.Minute

// Options choose how a server differs from the default one, which is tuned to start quickly.
type Options struct {
	// Measured gives the server the usual compiler and collector, and a heap of 2 GiB.
	Measured bool
}

// A Server is a cluster of one node, without the security plugin.
type Server struct {
	// URL has no path.
	URL string

	options Options
	// installed is the installation's home, and dir the server's own, which also holds its data.
	installed, dir string
	port           int
	process        *os.Process
	ended          chan struct{}
	janitor        *exec.Cmd
	lifeline       io.Closer
}

// Launch starts a server, and returns when it takes requests. The error is ErrNotInstalled when this machine has no OpenSearch.
func Launch(options Options) (*Server, error) {
	program, err := exec.LookPath("opensearch")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, ErrNotInstalled
	}
	s := &Server{options: options, installed: filepath.Dir(filepath.Dir(program))}
	if s.dir, err = os.MkdirTemp("", "opensearchtest-"); err != nil {
		return nil, err
	}
	if err := s.startJanitor(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err = s.makeHome(); err == nil {
		err = testserver.StartOnFreePort(s.startOn)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// startJanitor starts a shell that removes the server when its input ends, which happens at Close and at this process's death.
func (s *Server) startJanitor() (err error) {
	const script = `trap '' INT TERM HUP; read -r line
		[ -s "$0/pid" ] && kill -9 "$(cat "$0/pid")"
		rm -rf "$0" || { sleep 1; rm -rf "$0"; }`
	s.janitor = exec.CommandContext(context.Background(), "/bin/sh", "-c", script, s.dir)
	if s.lifeline, err = s.janitor.StdinPipe(); err != nil {
		return err
	}
	return s.janitor.Start()
}

func (s *Server) startOn(port int) error {
	s.port = port
	s.URL = "http://127.0.0.1:" + strconv.Itoa(port)
	return s.Restart()
}

// Restart starts a server that was killed, on its old port and files. It returns when all its indexes take writes.
func (s *Server) Restart() error {
	logFile, pidFile := filepath.Join(s.dir, "output"), filepath.Join(s.dir, "pid")
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.CommandContext(context.Background(), s.java(), s.arguments()...)
	command.Dir, command.Stdout, command.Stderr = s.dir, output, output
	owner, err := testserver.Unprivileged("nobody")
	if err != nil {
		return err
	}
	if err := owner.Own(s.dir); err != nil {
		return err
	}
	owner.Assign(command)
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = command.Process, ended
	err = os.WriteFile(pidFile, []byte(strconv.Itoa(s.PID())), 0o600)
	go func() {
		_ = command.Wait()
		_ = os.Remove(pidFile) // The janitor must not kill a later process that has the same id.
		close(ended)
	}()
	for deadline := time.After(patience); err == nil; {
		if s.ready(logFile) {
			return nil
		}
		select {
		case <-ended:
			log, _ := os.ReadFile(logFile)
			err = fmt.Errorf("OpenSearch has ended:\n%s", log[max(len(log)-4000, 0):])
		case <-deadline:
			err = errors.New("OpenSearch has not started in time")
		case <-time.After(100 * time.Millisecond):
		}
	}
	return errors.Join(err, s.Kill())
}

// PID is the id of the server's process.
func (s *Server) PID() int { return s.process.Pid }

// Kill ends the server as a crash would.
func (s *Server) Kill() error {
	if s.process == nil {
		return nil
	}
	if err := s.process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.ended
	return nil
}

// Close ends the server and removes its files.
func (s *Server) Close() error { return errors.Join(s.Kill(), s.lifeline.Close(), s.janitor.Wait()) }
