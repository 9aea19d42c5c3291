package mongodb

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	// requestTimeout ends a request that gets no answer, such as a write that no majority acknowledges.
	requestTimeout = time.Minute
	// selectionTimeout is how long a request waits for a primary, unless the url says otherwise. Then status shows the outage.
	selectionTimeout = 5 * time.Second
	closeTimeout     = 2 * time.Second
)

var errClosed = errors.New("the connection is closed")

// durable is the write concern of every write.
func durable() *writeconcern.WriteConcern {
	return &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
}

// A link holds the driver's client, which it makes when the first request needs it.
type link struct {
	address address

	mu      sync.Mutex
	current *client
	closed  bool
}

// A client is the driver's, with a count of the requests that use it.
type client struct {
	*mongo.Client
	requests sync.WaitGroup
}

// use runs one request on the url's database, with a time limit.
func (l *link) use(ctx context.Context, request func(context.Context, *mongo.Database) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c, err := l.acquire()
	if err != nil {
		return err
	}
	defer c.requests.Done()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = request(ctx, c.Database(l.address.database))
	if foundNoServer(err) {
		// A client ignores a primary whose election is older than one it has seen. That would be for ever after a replica set
		// was restored or created anew.
		l.retire(c)
	}
	return err
}

func (l *link) acquire() (*client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errClosed
	}
	if l.current == nil {
		connected, err := l.connect()
		if err != nil {
			return nil, err
		}
		l.current = &client{Client: connected}
	}
	l.current.requests.Add(1)
	return l.current, nil
}

// connect makes a client. The driver does not repeat writes, since the writer has to learn of each one whose outcome is unknown.
func (l *link) connect() (*mongo.Client, error) {
	settings := options.Client().SetAppName("rootstream").SetServerSelectionTimeout(selectionTimeout).
		ApplyURI(l.address.url()).
		SetWriteConcern(durable()).SetRetryWrites(false).SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local())
	connected, err := mongo.Connect(settings)
	if err == nil {
		return connected, nil
	}
	if cause := networkCause(err); cause != "" {
		return nil, model.TargetUnavailable.Issue("cannot find MongoDB's servers: %s", cause).Transient()
	}
	return nil, model.ConnectionInvalid.Issue("the driver cannot use the target's url").
		WithHint("Check its options, the files that they name, and the DNS records of a mongodb+srv url.").Transient()
}

// retire has later requests use a new client, and closes the old one when its requests have ended.
func (l *link) retire(c *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == c {
		l.current = nil
		go func() {
			c.requests.Wait()
			c.disconnect()
		}()
	}
}

func (l *link) close() {
	l.mu.Lock()
	c := l.current
	l.current, l.closed = nil, true
	l.mu.Unlock()
	if c != nil {
		c.disconnect()
	}
}

func (c *client) disconnect() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.Disconnect(ctx) // The connections are closed even if the server does not answer.
}
