package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A session lets a program use the tests' rig, which wants a testing.TB. It has
// the methods that the rig calls, and the embedded interface stays nil.
type session struct {
	testing.TB
	ctx    context.Context
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

// within runs work and then its cleanups, as a test would, and reports whether all went well.
func within(ctx context.Context, work func(*session)) bool {
	s := &session{ctx: ctx}
	alone := func(step func()) <-chan struct{} {
		done := make(chan struct{})
		go func() {
			defer close(done)
			step()
		}()
		return done
	}
	select {
	case <-alone(func() { work(s) }):
	case <-ctx.Done():
		s.failed.Store(true)
	}
	for {
		s.mu.Lock()
		n := len(s.cleanups)
		if n == 0 {
			s.mu.Unlock()
			return !s.Failed()
		}
		cleanup := s.cleanups[n-1]
		s.cleanups = s.cleanups[:n-1]
		s.mu.Unlock()
		<-alone(cleanup)
	}
}

// apart runs work in a session of its own, so that what it starts is gone when it returns.
func (s *session) apart(work func(*session)) {
	if !within(s.ctx, work) {
		s.FailNow()
	}
}

func (s *session) Helper()                  {}
func (s *session) Context() context.Context { return s.ctx }
func (s *session) Failed() bool             { return s.failed.Load() }

func (s *session) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "rootstream-loadtest-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *session) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (s *session) Errorf(format string, args ...any) {
	s.Logf(format, args...)
	s.failed.Store(true)
}

func (s *session) FailNow() {
	s.failed.Store(true)
	runtime.Goexit()
}

func (s *session) Fatalf(format string, args ...any) { s.Logf(format, args...); s.FailNow() }
func (s *session) Error(args ...any)                 { s.Errorf("%s", fmt.Sprint(args...)) }
func (s *session) Fatal(args ...any)                 { s.Fatalf("%s", fmt.Sprint(args...)) }
func (s *session) Skip(args ...any)                  { s.Fatal(args...) }
