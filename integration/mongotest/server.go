// Package mongotest runs private MongoDB servers for tests and the load test. They listen on free loopback ports, require a login,
// and are gone soon after the process that started them, however that process ends.
package mongotest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/integration/testserver"
)

// ErrNotInstalled says that no MongoDB server can run on this machine.
var ErrNotInstalled = fmt.Errorf("MongoDB is %w: mongod is not on PATH (conda-forge package: mongodb)", testserver.ErrNotInstalled)

const (
	setName  = "tests"
	rootUser = "root"
	// patience is how long a server may take to start or to elect a primary on a busy machine.
	patience = 3 * time.Minute
)

// Options choose how a server differs from the default one, which is a replica set of one member.
type Options struct {
	// Members is the size of the replica set.
	Members int
	// Standalone makes one server that is in no replica set.
	Standalone bool
	// Arguments are further arguments of mongod.
	Arguments []string
}

// A Server is a replica set, or a standalone server.
type Server struct {
	// Client is logged in as a user who may do everything.
	Client *mongo.Client

	options   Options
	dir       string
	password  string
	members   []*member
	janitor   *exec.Cmd
	lifeline  io.Closer
	databases atomic.Int64
}

// Launch starts a server, and returns when it takes writes. The error is ErrNotInstalled when this machine has no MongoDB.
func Launch(o Options) (*Server, error) {
	program, err := exec.LookPath("mongod")
	if err != nil {
		return nil, ErrNotInstalled
	}
	s := &Server{options: o, password: rand.Text()}
	if s.dir, err = os.MkdirTemp("", "mongotest-"); err != nil {
		return nil, err
	}
	if err := s.startJanitor(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.create(program); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// startJanitor starts a shell that removes the servers when its input ends, which happens at Close and at this process's death.
func (s *Server) startJanitor() (err error) {
	const script = `trap '' INT TERM HUP; read -r line
		for file in "$0"/*/pid; do [ -s "$file" ] && kill -9 "$(cat "$file")"; done
		rm -rf "$0" || { sleep 1; rm -rf "$0"; }`
	s.janitor = exec.CommandContext(context.Background(), "/bin/sh", "-c", script, s.dir)
	if s.lifeline, err = s.janitor.StdinPipe(); err != nil {
		return err
	}
	return s.janitor.Start()
}

func (s *Server) create(program string) (err error) {
	arguments := append([]string{
		"--auth", "--bind_ip", "127.0.0.1", "--nounixsocket", "--quiet", "--wiredTigerCacheSizeGB", "1",
		"--setParameter", "enableTestCommands=1", "--setParameter", "diagnosticDataCollectionEnabled=false",
	}, s.options.Arguments...)
	if !s.options.Standalone {
		keyFile := filepath.Join(s.dir, "key")
		if err := os.WriteFile(keyFile, []byte(rand.Text()), 0o600); err != nil {
			return err
		}
		arguments = append(arguments, "--replSet", setName, "--keyFile", keyFile, "--oplogSize", "2000")
	}
	for i := range max(s.options.Members, 1) {
		m := &member{program: program, arguments: arguments, dir: filepath.Join(s.dir, strconv.Itoa(i))}
		s.members = append(s.members, m)
		if err := m.create(); err != nil {
			return err
		}
	}
	if err := s.initiate(); err != nil {
		return err
	}
	if len(s.members) > 1 {
		if err := s.addMembers(); err != nil {
			return err
		}
	}
	if s.Client, err = mongo.Connect(options.Client().ApplyURI(s.URL("")).SetServerSelectionTimeout(patience)); err != nil {
		return err
	}
	return s.awaitPrimary()
}

// initiate makes the first member a replica set, which elects it at once, and creates the first user. A server allows both from
// its own machine while it has no user.
func (s *Server) initiate() error {
	first := s.members[0]
	if !s.options.Standalone {
		if err := first.run(bson.D{{Key: "replSetInitiate", Value: configOf(s.members[:1])}}); err != nil {
			return err
		}
	}
	return retry(func() error {
		return first.run(bson.D{{Key: "createUser", Value: rootUser}, {Key: "pwd", Value: s.password}, {Key: "roles", Value: bson.A{"root"}}})
	})
}

// addMembers returns when the other members have joined the first, and have all that it has.
func (s *Server) addMembers() error {
	first := s.members[0]
	if err := first.runAs(s.login(), bson.D{{Key: "replSetReconfig", Value: configOf(s.members)}, {Key: "force", Value: true}}); err != nil {
		return err
	}
	return retry(func() error {
		return first.runAs(s.login(), bson.D{
			{Key: "appendOplogNote", Value: 1}, {Key: "data", Value: bson.M{}}, {Key: "writeConcern", Value: bson.M{"w": len(s.members)}},
		})
	})
}

// configOf has a long election timeout, so that a busy machine causes no election that a test has not asked for.
func configOf(members []*member) bson.M {
	var hosts []bson.M
	for i, m := range members {
		hosts = append(hosts, bson.M{"_id": i, "host": m.addr()})
	}
	settings := bson.M{"electionTimeoutMillis": 60_000, "heartbeatIntervalMillis": 500}
	return bson.M{"_id": setName, "version": 1, "members": hosts, "settings": settings}
}

func (s *Server) login() options.Credential {
	return options.Credential{Username: rootUser, Password: s.password}
}

// retry repeats work until it succeeds, or until patience has run out.
func retry(work func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := work(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *Server) awaitPrimary() error {
	return retry(func() error {
		_, err := s.primary()
		return err
	})
}

func (s *Server) primary() (*member, error) {
	for _, m := range s.members {
		if m.isPrimary() {
			return m, nil
		}
	}
	return nil, errors.New("no member is the primary")
}

// URL is the connection string of a database, for the user who may do everything.
func (s *Server) URL(database string) string {
	return s.URLFor(url.UserPassword(rootUser, s.password), database) + "&authSource=admin"
}

// URLFor is the connection string of a database for one of its own users. It always has options, so more can follow after a "&".
// The client of a single server is told to use no other address, so a test may put a proxy's in its place.
func (s *Server) URLFor(user *url.Userinfo, database string) string {
	var hosts []string
	for _, m := range s.members {
		hosts = append(hosts, m.addr())
	}
	address := url.URL{Scheme: "mongodb", User: user, Host: strings.Join(hosts, ","), Path: "/" + database, RawQuery: "directConnection=true"}
	if len(hosts) > 1 {
		address.RawQuery = "replicaSet=" + setName
	}
	return address.String()
}

// NewDatabase gives a database that nobody has used.
func (s *Server) NewDatabase() *mongo.Database {
	return s.Client.Database("test_" + strconv.FormatInt(s.databases.Add(1), 10))
}

// Members counts the servers.
func (s *Server) Members() int { return len(s.members) }

// PID is the id of the first member's process.
func (s *Server) PID() int { return s.members[0].process.Pid }

// Kill ends every member at once, as a crash would.
func (s *Server) Kill() (err error) {
	for _, m := range s.members {
		err = errors.Join(err, m.kill())
	}
	return err
}

// Restart starts a single server that was killed, on its old port, and returns when it takes writes.
func (s *Server) Restart() error {
	if err := retry(s.members[0].start); err != nil { // A client's socket may have the port for a moment.
		return err
	}
	return s.awaitPrimary()
}

// Recreate puts a new, empty server with the same address and login in the place of a single server. Client is of no use after that.
func (s *Server) Recreate() error {
	data := filepath.Join(s.members[0].dir, "data")
	if err := errors.Join(s.Kill(), os.RemoveAll(data), os.Mkdir(data, 0o700)); err != nil {
		return err
	}
	if err := retry(s.members[0].start); err != nil {
		return err
	}
	return s.initiate()
}

// StepDown has the primary of a replica set hand over to another member, and returns when that one takes writes.
func (s *Server) StepDown() error {
	old, err := s.primary()
	if err != nil {
		return err
	}
	return retry(func() error {
		if old.isPrimary() {
			command := bson.D{{Key: "replSetStepDown", Value: 11}, {Key: "secondaryCatchUpPeriodSecs", Value: 10}}
			if err := old.runAs(s.login(), command); err != nil {
				return err
			}
		}
		now, err := s.primary()
		if err == nil && now == old {
			return fmt.Errorf("%s is the primary again", old.addr())
		}
		return err
	})
}

// Close ends the servers and removes their files.
func (s *Server) Close() error {
	if s.Client != nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.Client.Disconnect(ended) // The server may be gone already.
	}
	return errors.Join(s.Kill(), s.lifeline.Close(), s.janitor.Wait())
}
