package sqlserver

import (
	"context"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// Enable implements source.Capturer.
func (s *Source) Enable(ctx context.Context, tables []model.TableName) error {
	for _, name := range tables {
		// Entities that share a table start together, in one process or several.
		// Whoever loses that race finds less to do at the next attempt.
		var err error
		for range 3 {
			if err = s.enable(ctx, name); err == nil {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) enable(ctx context.Context, name model.TableName) error {
	s.enabling.Lock()
	defer s.enabling.Unlock()
	v, err := s.server(ctx)
	if err != nil {
		return err
	}
	t, err := s.table(ctx, v, name)
	switch {
	case err != nil:
		return err
	case t == nil:
		return model.NotCapturable.Issue("the table %s does not exist, or the login cannot see it", name).Fatal()
	case t.Capture.Obstacle != "":
		return model.NotCapturable.Issue("%s cannot be captured: %s", name, t.Capture.Obstacle).Fatal()
	}
	for _, statement := range t.Capture.Enable {
		_, err := s.db.ExecContext(ctx, statement)
		if err = classify(ctx, err); statementRefused(err) {
			return model.CaptureNotEnabled.Issue("SQL Server refused to capture %s: %s", name, wholeText(err)).
				WithHint("Have the database's owner run: %s", strings.Join(t.Capture.Enable, " ")).Fatal()
		} else if err != nil {
			return err
		}
	}
	return nil
}
