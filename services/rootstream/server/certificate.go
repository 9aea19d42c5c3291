package server

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// TLS names the PEM files of the HTTP listener. Without them it speaks plain HTTP.
type TLS struct{ CertFile, KeyFile string }

// A certificate is read again when its files change, so that renewing it needs no restart.
type certificate struct {
	files TLS
	log   zerolog.Logger

	mu       sync.Mutex
	current  *tls.Certificate
	modified [2]time.Time
}

func (t TLS) config(log zerolog.Logger) (*tls.Config, error) {
	c := &certificate{files: t, log: log}
	if _, err := c.get(nil); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var modified [2]time.Time
	for i, name := range []string{c.files.CertFile, c.files.KeyFile} {
		if info, err := os.Stat(name); err == nil {
			modified[i] = info.ModTime()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && modified == c.modified {
		return c.current, nil
	}
	c.modified = modified
	switch pair, err := tls.LoadX509KeyPair(c.files.CertFile, c.files.KeyFile); {
	case err == nil:
		c.current = &pair
	case c.current == nil:
		return nil, fmt.Errorf("%w; give --tls-cert and --tls-key a certificate and its key, in PEM", err)
	default:
		c.log.Warn().Err(err).Msg("the changed TLS certificate cannot be used, so the earlier one stays")
	}
	return c.current, nil
}
