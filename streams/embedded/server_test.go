package embedded_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/embedded"
)

func TestTheServerRefusesASharedDirectoryATakenPortAndBadLogins(t *testing.T) {
	options := embedded.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "secret"}
	server, err := embedded.Start(options)
	must(t, err)
	defer server.Close()

	if _, err := embedded.Start(options); err == nil || !strings.Contains(err.Error(), "another rootstream") {
		t.Errorf("a second server on the store: %v", err)
	}
	options.Dir, options.Listen = t.TempDir(), strings.TrimPrefix(server.URL(), "nats://")
	if _, err := embedded.Start(options); err == nil || !strings.Contains(err.Error(), "--nats-listen") {
		t.Errorf("a second server on the port: %v", err)
	}
	if _, err := nats.Connect(server.URL()); err == nil {
		t.Error("a client got in without the token")
	}
	_, err = broker.Connect(t.Context(), broker.ConnectOptions{URL: server.URL(), Token: "wrong"})
	if err == nil || !strings.Contains(err.Error(), "refused the credentials") {
		t.Errorf("a wrong token: %v", err)
	}
	_, err = broker.Connect(t.Context(), broker.ConnectOptions{URL: "nats://u:hunter2@127.0.0.1:port"})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad URL: %v", err)
	}
}
