package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// traffic counts what passes between the source and its server.
type traffic struct{ requests, received atomic.Int64 }

type countingWriter struct {
	io.Writer
	count func(size int)
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.count(len(data))
	return w.Writer.Write(data)
}

// counted is the same database behind a relay.
func (s *shop) counted() (*shop, *traffic) {
	server, err := url.Parse(s.Database.Settings.URL)
	s.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	s.T.Cleanup(func() { _ = listener.Close() })
	var seen traffic
	relay := func(to, from net.Conn, count func(int)) {
		_, _ = io.Copy(countingWriter{to, count}, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server.Host)
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(upstream, client, func(int) { seen.requests.Add(1) })
			go relay(client, upstream, func(size int) { seen.received.Add(int64(size)) })
		}
	}()
	return s.reopened(func(m *model.Source) { m.URL = strings.Replace(m.URL, server.Host, listener.Addr().String(), 1) }), &seen
}

// A crowd is one entity for each of many tables.
type crowd struct {
	*shop
	subscriptions []source.Subscription
	logs          []source.Log
}

func newCrowd(s *shop, count int) *crowd {
	c := &crowd{shop: s, logs: make([]source.Log, count)}
	var statements []string
	for i := range count {
		name := s.Name(fmt.Sprint("t", i))
		statements = append(statements, "CREATE TABLE "+name.Name+" (id int); ALTER TABLE "+name.Name+" REPLICA IDENTITY FULL")
		if !s.Database.Settings.EnableCapture {
			statements = append(statements, "CREATE PUBLICATION "+publication.TableName(name)+" FOR TABLE "+name.Name)
		}
		tables := []query.Tracked{{Name: name}}
		c.subscriptions = append(c.subscriptions, source.Subscription{ReaderID: "shop", EntityID: name.Name, Tables: tables})
	}
	s.Must(s.Database.Exec(statements...))
	id := s.Columns("t0", "id")
	for _, subscription := range c.subscriptions {
		subscription.Tables[0].Carry = id
	}
	s.Reader("shop")
	return c
}

func (c *crowd) each(do func(ctx context.Context, i int) error) {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(c.T.Context(), 2*time.Minute)
	defer cancel()
	var group errgroup.Group
	for i := range c.subscriptions {
		group.Go(func() error { return do(ctx, i) })
	}
	c.Must(group.Wait())
}

func (c *crowd) start() {
	c.T.Cleanup(func() {
		var group errgroup.Group
		for _, log := range c.logs {
			if log != nil {
				group.Go(log.Close)
			}
		}
		_ = group.Wait()
	})
	c.each(func(ctx context.Context, i int) error {
		at, err := c.Source.Subscribe(ctx, c.subscriptions[i])
		if err == nil {
			c.logs[i], err = c.Source.Open(ctx, c.subscriptions[i], at)
		}
		return err
	})
}

// drain reads every log up to a mark, and counts the changes.
func (c *crowd) drain() int {
	var changes atomic.Int64
	c.each(func(ctx context.Context, i int) error {
		mark, err := c.logs[i].Mark(ctx)
		for reached := false; err == nil && !reached; {
			var window source.Window
			window, err = c.logs[i].Next(ctx, func(*source.Change) { changes.Add(1) })
			reached = c.logs[i].Reached(window.End, mark)
		}
		return err
	})
	return int(changes.Load())
}

// look does what an entity's watchers do.
func (c *crowd) look(ctx context.Context, i int) error {
	subscription := c.subscriptions[i]
	names := []model.TableName{subscription.Tables[0].Name}
	c.Source.Refresh()
	_, errVersion := c.Source.Version(ctx, names)
	_, errStamp := c.Source.Stamp(ctx, names)
	_, errHealth := c.Source.Health(ctx, subscription, "")
	_, errWithdraw := c.Source.(source.Withdrawer).Withdraw(ctx, subscription)
	return errors.Join(errVersion, errStamp, errHealth, errWithdraw)
}

func TestTheWorkForAnEntityDoesNotGrowWithTheOthers(t *testing.T) {
	const (
		entities = 200
		// description is more than the size of what the server says about one of the tables.
		description = 1500
	)
	s, seen := newShop(t).counted()
	c := newCrowd(s, entities)
	// The catalog is polled once a second besides, which costs a digest for each table at most.
	within := func(what string, requests, bytes int, work func()) {
		t.Helper()
		began, asked, received := time.Now(), seen.requests.Load(), seen.received.Load()
		work()
		polls := int64(time.Since(began)/time.Second) + 2
		asked, received = seen.requests.Load()-asked, seen.received.Load()-received
		if asked > int64(requests)+5*polls || received > int64(bytes)+100*entities*polls {
			t.Errorf("%s: %d requests and %d bytes in %s", what, asked, received, time.Since(began))
		}
		t.Logf("%s: %d requests and %d bytes", what, asked, received)
	}
	within("starting", 25*entities, 12*description*entities, func() {
		c.start()
		s.Equal("changes", c.drain(), 0)
		c.each(c.look)
	})
	within("watching, one entity after the other, while rows change", 8*entities, description*entities, func() {
		for i := range entities {
			s.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (1)", i))
			s.Must(c.look(t.Context(), i))
		}
	})
	s.Equal("changes", c.drain(), entities)
	within("idling", 0, 0, func() {
		c.each(func(ctx context.Context, i int) error {
			_, err := c.logs[i].Next(ctx, func(*source.Change) {})
			return err
		})
	})
	s.Equal("slots", s.slotNames(), "rootstream_shop")
}

func TestAThousandPublicationsOfADBA(t *testing.T) {
	const entities = 1000
	c := newCrowd(newShop(t).reopened(func(m *model.Source) { m.EnableCapture = false }), entities)
	c.start()
	c.Exec("INSERT INTO t0 VALUES (1); INSERT INTO t999 VALUES (1)")
	c.Equal("changes", c.drain(), 2)
}

func TestABacklogOfSmallTransactionsCostsFewStatements(t *testing.T) {
	const tables, transactions = 100, 10_000
	s, seen := newShop(t).counted()
	c := newCrowd(s, tables)
	c.start()
	s.Exec(fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP EXECUTE format('INSERT INTO t%%s VALUES (1)', n %% %d); COMMIT; END LOOP; END $$`,
		transactions, tables))
	before := seen.requests.Load()
	s.Equal("changes", c.drain(), transactions)
	// The logs share their snapshots and marks, and no transaction costs a statement.
	if asked := seen.requests.Load() - before; asked > transactions/10 {
		t.Errorf("%d requests", asked)
	} else {
		t.Logf("%d requests", asked)
	}
}
