package command

import (
	"context"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Skipped lists the roots that have a data error.
type Skipped struct {
	Name name `arg:"" optional:"" help:"pipeline or pipeline/entity. By default, all."`
	Remote
}

type skippedRoots struct {
	Entities []skippedOfEntity `json:"entities"`
}

type skippedOfEntity struct {
	control.EntityRef
	control.SkippedRoots
}

// Run lists each hint once.
func (c *Skipped) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	statuses, err := server.Status(ctx, c.Name.Name)
	if err != nil {
		return err
	}
	result := skippedRoots{Entities: []skippedOfEntity{}}
	var rows [][]term.Span
	var issues []model.Issue
	for _, status := range statuses.Entities {
		skipped, err := server.Skipped(ctx, nameOf(status.EntityRef))
		if err != nil {
			return err
		}
		result.Entities = append(result.Entities, skippedOfEntity{status.EntityRef, skipped})
		for _, root := range skipped.Roots {
			issues = append(issues, root.Issue)
			rows = append(rows, []term.Span{
				term.Bold(nameOf(status.EntityRef).String()), term.Plain(keyText(root.RootKey)), term.Dim(localTime(root.At)),
				term.Yellow(string(root.Issue.Code)), term.Plain(root.Issue.Message),
			})
		}
	}
	return answer(s, result, true, func() {
		if len(rows) == 0 {
			s.Out.Line("No root is skipped.")
		}
		s.Out.Table("", []term.Column{{Title: "ENTITY"}, {Title: "KEY"}, {Title: "SINCE"}, {Title: "CODE"}, {Title: "WHY"}}, rows)
		hinted := map[model.Code]bool{}
		for _, issue := range issues {
			if !hinted[issue.Code] {
				s.Out.Line("\n%s %s", term.Cyan(string(issue.Code)+":"), issue.Hint)
			}
			hinted[issue.Code] = true
		}
	})
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// Notifications lists what has happened, newest first.
type Notifications struct {
	Name   name   `arg:"" optional:"" help:"pipeline or pipeline/entity. By default, all."`
	Level  string `help:"Only those of this level, such as ERROR or WARNING."`
	Unread bool   `help:"Only those that nobody has marked as read."`
	Limit  int    `default:"20" help:"How many to show."`
	Offset int    `help:"How many of the newest to pass over."`
	Remote
}

// Run marks nothing as read.
func (c *Notifications) Run(ctx context.Context, s *Session) error {
	if c.Limit < 1 || c.Offset < 0 {
		return usage("--limit must be at least 1, and --offset at least 0")
	}
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	page, err := server.Notifications(ctx, control.NotificationFilter{
		Pipeline: c.Name.Pipeline, Entity: c.Name.Entity, Level: model.Severity(strings.ToUpper(c.Level)),
		Unread: c.Unread, Limit: c.Limit, Offset: c.Offset,
	})
	if err != nil {
		return err
	}
	return answer(s, page, true, func() {
		if len(page.Notifications) == 0 {
			s.Out.Line("There are no notifications.")
		}
		for i, n := range page.Notifications {
			if i > 0 {
				s.Out.Line("")
			}
			s.Out.Line("%s %s", term.Dim(localTime(n.Time)), term.Bold(client.Name{Pipeline: n.Pipeline, Entity: n.Entity}.String()))
			s.Out.Issue(model.Issue{Code: n.Code, Severity: n.Level, Message: n.Message, Hint: n.Hint}, nil)
		}
		if page.More {
			s.Out.Line("\nThere are older ones: add --offset %d.", c.Offset+len(page.Notifications))
		}
	})
}
