package setup

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	EnableAttempts = 4
	// enablePause doubles after each attempt.
	enablePause = 100 * time.Millisecond
)

// Enable implements source.Capturer.
func (s *Setup) Enable(ctx context.Context, tables []model.TableName) error {
	for _, name := range tables {
		// Entities that share a table start together, in one process or several. The server refuses the losers
		// of that race, which then find less or nothing left to do when they retry.
		err := s.enable(ctx, name)
		for retry := 0; err != nil && !model.HasCode(err, model.NotCapturable) && retry < EnableAttempts-1; retry++ {
			if err := timing.Sleep(ctx, enablePause<<retry); err != nil {
				return err
			}
			err = s.enable(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Setup) enable(ctx context.Context, name model.TableName) error {
	s.enabling.Lock()
	defer s.enabling.Unlock()
	t, err := s.describeNow(ctx, name)
	switch {
	case err != nil:
		return err
	case t == nil:
		return model.NotCapturable.Issue("the table %s does not exist, or the login cannot see it", name).Fatal()
	case t.Capture.Obstacle != "":
		return model.NotCapturable.Issue("%s cannot be captured: %s", name, t.Capture.Obstacle).Fatal()
	case t.Capture.EnableRefusal != nil:
		return t.Capture.EnableRefusal.Fatal()
	}
	for i, statement := range t.Capture.Enable {
		_, err := s.db.ExecContext(ctx, statement)
		err = connection.Classify(ctx, err)
		switch {
		case err == nil:
		case !connection.StatementRefused(err):
			return err
		case isTransientFailure(err):
			return model.SourceUnavailable.Issue("SQL Server cannot capture %s just now: %s", name, connection.WholeText(err)).Transient()
		case i >= t.orphanDrops: // The new instance has a name of its own, so an orphan may stay.
			return model.CaptureNotEnabled.Issue("SQL Server refused to capture %s: %s", name, connection.WholeText(err)).
				WithHint("Have the database's owner run, in the source's database: %s", strings.Join(t.Capture.Enable, " ")).Fatal()
		}
	}
	return nil
}

// The procedures of CDC catch an error and raise one of their own, which names the cause only in
// its text: "The error returned was 1205: '...'". The words depend on the login's language.
// transientCause matches the temporary causes: a deadlock, a lock timeout, an Agent that is starting, and a busy lock on CDC's metadata.
var transientCause = regexp.MustCompile(`\b(1205|1222|14258|22840)[\s\x{A0}]?[:：]`)

// isTransientFailure reports whether a procedure of CDC may succeed if it is called again.
func isTransientFailure(err error) bool {
	const agentStarting, metadataLocked = 14258, 22840
	return connection.RefusedWith(err, []int32{agentStarting, metadataLocked}) || transientCause.MatchString(connection.WholeText(err))
}
