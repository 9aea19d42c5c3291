package mongotest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/integration/testserver"
)

// A member is one mongod, with its data, log and process id in a folder of its own.
type member struct {
	program   string
	arguments []string
	dir       string
	port      int
	// process is nil unless it has been started. ended is closed when it has ended.
	process *os.Process
	ended   chan struct{}
}

func (m *member) addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(m.port)) }

func (m *member) create() error {
	if err := os.MkdirAll(filepath.Join(m.dir, "data"), 0o700); err != nil {
		return err
	}
	return testserver.StartOnFreePort(func(port int) error {
		m.port = port
		return m.start()
	})
}

// start returns when the server takes connections. Its log tells that, since something else might answer on the port.
func (m *member) start() error {
	logFile, pidFile := filepath.Join(m.dir, "log"), filepath.Join(m.dir, "pid")
	if err := os.RemoveAll(logFile); err != nil {
		return err
	}
	own := []string{"--dbpath", filepath.Join(m.dir, "data"), "--logpath", logFile, "--port", strconv.Itoa(m.port)}
	command := exec.CommandContext(context.Background(), m.program, slices.Concat(own, m.arguments)...)
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	m.process, m.ended = command.Process, ended
	err := os.WriteFile(pidFile, []byte(strconv.Itoa(m.process.Pid)), 0o600)
	go func() {
		_ = command.Wait()
		_ = os.Remove(pidFile) // The janitor must not kill a later process that has the same id.
		close(ended)
	}()
	for deadline := time.After(patience); err == nil; {
		log, _ := os.ReadFile(logFile) // It may not exist yet.
		if strings.Contains(string(log), "mongod startup complete") {
			return nil
		}
		select {
		case <-ended:
			err = fmt.Errorf("mongod has ended:\n%s", log[max(len(log)-4000, 0):])
		case <-deadline:
			err = errors.New("mongod has not started in time")
		case <-time.After(50 * time.Millisecond):
		}
	}
	return errors.Join(err, m.kill())
}

func (m *member) kill() error {
	if m.process == nil {
		return nil
	}
	if err := m.process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-m.ended
	return nil
}

// ask runs a command in the database admin of just this member, on a connection of its own.
func (m *member) ask(with *options.ClientOptions, command bson.D) (bson.Raw, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := mongo.Connect(with.SetHosts([]string{m.addr()}).SetDirect(true))
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Disconnect(ctx) }()
	return client.Database("admin").RunCommand(ctx, command).Raw()
}

func (m *member) run(command bson.D) error {
	_, err := m.ask(options.Client(), command)
	return err
}

func (m *member) runAs(login options.Credential, command bson.D) error {
	_, err := m.ask(options.Client().SetAuth(login), command)
	return err
}

func (m *member) isPrimary() bool {
	hello, err := m.ask(options.Client(), bson.D{{Key: "hello", Value: 1}})
	return err == nil && hello.Lookup("isWritablePrimary").Boolean()
}
