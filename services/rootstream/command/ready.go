package command

import (
	"context"
	"time"
)

// Ready is a health check for an image that has no shell and no curl.
type Ready struct {
	Remote
}

// Run fails unless the process answers that it is connected to NATS and working.
func (c *Ready) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := server.Ready(ctx); err != nil {
		return err
	}
	return answer(s, map[string]bool{"ready": true}, true, func() { s.Out.Line("ready") })
}
