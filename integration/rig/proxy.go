package rig

import (
	"net"
	"net/url"
	"sync"
	"testing"
	"time"
)

// A Proxy stands between the product and one of the test's servers, and can be
// down, slow, or cut connections in the middle of a reply.
type Proxy struct {
	// URL is the server's, with the proxy's address in it.
	URL string

	server string
	relays sync.WaitGroup

	mu      sync.Mutex
	open    map[net.Conn]struct{}
	down    bool
	latency time.Duration
	// cutEvery is how many replies make one cut, or 0.
	cutEvery, replies int
	troubled          int
}

// StartProxy listens on a free loopback port until the test ends.
func StartProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	parsed, err := url.Parse(serverURL)
	Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	p := &Proxy{server: parsed.Host, open: map[net.Conn]struct{}{}}
	parsed.Host = listener.Addr().String()
	p.URL = parsed.String()
	p.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Down()
		p.relays.Wait()
	})
	return p
}

// Down closes every connection, and each new one at once.
func (p *Proxy) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	for client := range p.open {
		_ = client.Close()
	}
}

// Slow holds each reply back for that long.
func (p *Proxy) Slow(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = latency
}

// Cut passes on only half of every nth reply, and then closes its connection.
func (p *Proxy) Cut(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutEvery, p.replies = n, 0
}

// Heal ends all three.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down, p.latency, p.cutEvery = false, 0, 0
}

// Troubled counts the replies that were held back or cut.
func (p *Proxy) Troubled() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.troubled
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down {
		p.open[client] = struct{}{}
	}
	return !p.down
}

func (p *Proxy) forget(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, client)
}

// fate decides about the next reply.
func (p *Proxy) fate() (latency time.Duration, cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies++
	if cut = p.cutEvery > 0 && p.replies%p.cutEvery == 0; cut || p.latency > 0 {
		p.troubled++
	}
	return p.latency, cut
}

func (p *Proxy) relay(client net.Conn) {
	defer client.Close()
	if !p.admit(client) {
		return
	}
	defer p.forget(client)
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	p.relays.Go(func() {
		_, _ = client.(*net.TCPConn).WriteTo(server)
		_ = server.Close()
	})
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		latency, cut := p.fate()
		time.Sleep(latency)
		if cut {
			n /= 2
		}
		if _, err := client.Write(buffer[:n]); err != nil || cut {
			return
		}
	}
}
