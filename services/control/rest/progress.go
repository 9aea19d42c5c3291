package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
)

// progressEvery is the time between two lines of progress. They also keep a proxy from giving up on a long request.
const progressEvery = 500 * time.Millisecond

// withProgress tells a caller that asks for it how far its operation has come. An operation that is quick, or has no steps,
// gets its plain answer.
func withProgress(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Accept"), api.ProgressType) {
			next.ServeHTTP(w, r)
			return
		}
		meter, answer := new(api.Meter), &progressWriter{ResponseWriter: w, header: http.Header{}}
		r = r.Clone(api.WithMeter(r.Context(), meter))
		r.Header.Set("Accept", "application/json")
		served := make(chan struct{})
		var reporting sync.WaitGroup
		reporting.Go(func() { answer.report(meter, served) })
		defer answer.finish()
		defer reporting.Wait()
		defer close(served)
		next.ServeHTTP(answer, r)
	})
}

// A progressWriter keeps the handler's answer back, since lines of progress may have to go first.
type progressWriter struct {
	http.ResponseWriter
	header    http.Header
	status    int
	body      bytes.Buffer
	streaming bool
}

func (p *progressWriter) Header() http.Header    { return p.header }
func (p *progressWriter) WriteHeader(status int) { p.status = status }

func (p *progressWriter) Write(data []byte) (int, error) {
	p.status = cmp.Or(p.status, http.StatusOK)
	return p.body.Write(data)
}

// Unwrap lets the handler set a deadline for reading the request.
func (p *progressWriter) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p *progressWriter) report(meter *api.Meter, served <-chan struct{}) {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		select {
		case <-served:
			return
		case <-ticker.C:
		}
		if progress := meter.Read(); progress != nil {
			p.writeLine(api.ProgressLine{Progress: progress})
		}
	}
}

// writeLine ignores errors, which mean that the caller has gone.
func (p *progressWriter) writeLine(line api.ProgressLine) {
	if !p.streaming {
		p.streaming = true
		p.ResponseWriter.Header().Set("Content-Type", api.ProgressType)
		p.ResponseWriter.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise collect the lines
	}
	_ = json.NewEncoder(p.ResponseWriter).Encode(line)
	_ = http.NewResponseController(p.ResponseWriter).Flush()
}

func (p *progressWriter) finish() {
	switch {
	case p.status == 0: // The handler has panicked.
	case p.streaming:
		p.writeLine(api.ProgressLine{Status: p.status, Answer: p.body.Bytes()})
	default:
		for name, values := range p.header {
			p.ResponseWriter.Header()[name] = values
		}
		p.ResponseWriter.WriteHeader(p.status)
		_, _ = p.body.WriteTo(p.ResponseWriter) // it fails only when the caller has gone
	}
}
