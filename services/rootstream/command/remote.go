package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/rootstream/client"
)

// Remote holds the flags of a command that calls a server.
type Remote struct {
	URL    string `env:"ROOTSTREAM_URL" help:"The server. By default the one that uses the data directory, or else http://127.0.0.1:1717."`
	CAFile string `name:"ca-file" env:"ROOTSTREAM_CA_FILE" placeholder:"FILE" help:"The server's CA certificate, if the system lacks it."`
}

func (r Remote) connect(s *Session) (*client.Client, error) {
	server, err := client.New(r.URL, s.Token, s.DataDir)
	if err != nil {
		return nil, err
	}
	server.OnProgress = func(p api.Progress) { s.reported.Store(&p) }
	if r.CAFile != "" {
		err = server.Trust(r.CAFile)
	}
	return server, err
}

// A name is a command's NAME argument: pipeline, or pipeline/entity.
type name struct{ client.Name }

// UnmarshalText reads pipeline or pipeline/entity.
func (n *name) UnmarshalText(text []byte) error {
	pipeline, entity, both := strings.Cut(string(text), "/")
	if strings.Trim(pipeline, ".") == "" || both && strings.Trim(entity, ".") == "" || strings.Contains(entity, "/") {
		return fmt.Errorf("%q is neither pipeline nor pipeline/entity", text)
	}
	n.Name = client.Name{Pipeline: pipeline, Entity: entity}
	return nil
}

func nameOf(entity api.EntityRef) client.Name {
	return client.Name{Pipeline: entity.Pipeline, Entity: entity.Name}
}

// entities gives the entities that a name stands for.
func (n name) entities(ctx context.Context, c *client.Client) ([]client.Name, error) {
	statuses, err := c.Status(ctx, n.Name)
	var names []client.Name
	for _, status := range statuses.Entities {
		names = append(names, nameOf(status.EntityRef))
	}
	return names, err
}

// callOnce makes one call, and writes its answer.
func callOnce[Result any](s *Session, remote Remote, call func(*client.Client) (Result, error), show func(Result)) error {
	server, err := remote.connect(s)
	if err != nil {
		return err
	}
	result, err := call(server)
	if err != nil {
		return err
	}
	return answer(s, result, true, func() { show(result) })
}
