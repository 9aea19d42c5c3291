package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	terminal "golang.org/x/term"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/access"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// User is the commands for users.
type User struct {
	List     userList     `cmd:"" help:"List the users."`
	Add      userAdd      `cmd:"" help:"Add a user. The password is asked for, or is the first line of standard input."`
	Role     userRole     `cmd:"" help:"Change a user's role."`
	Password userPassword `cmd:"" help:"Give a user a new password, and end their sessions."`
	Delete   userDelete   `cmd:"" help:"Delete a user, with their sessions and tokens."`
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

// password never comes from the command line, which every user of a machine can read.
func (s *Session) password(ctx context.Context, prompts ...string) (string, error) {
	keyboard, isFile := s.In.(*os.File)
	if !s.CanAsk || !isFile {
		return interruptibly(ctx, func() (string, error) {
			line, _ := bufio.NewReader(io.LimitReader(s.In, 4096)).ReadString('\n') // the server refuses one that is too short
			return strings.TrimRight(line, "\r\n"), nil
		})
	}
	fd := int(keyboard.Fd())
	if echoing, err := terminal.GetState(fd); err == nil {
		defer func() { _ = terminal.Restore(fd, echoing) }() // for a read that was interrupted
	}
	var password string
	for i, prompt := range prompts {
		fmt.Fprint(s.Err, prompt)
		typed, err := interruptibly(ctx, func() ([]byte, error) { return terminal.ReadPassword(fd) })
		if s.Err.Line(""); err != nil {
			return "", err
		} else if i > 0 && string(typed) != password {
			return "", errors.New("the passwords differ; nothing was changed")
		}
		password = string(typed)
	}
	return password, nil
}

func interruptibly[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, errors.New("nothing was changed")
	}
}

func (s *Session) showUser(user access.User) {
	s.Out.Line("%s is a %s.", term.Bold(user.Username), string(user.Role))
}

// Login prints a session's token.
type Login struct {
	Username string `arg:""`
	Remote
}

// Run prints the token alone, for a shell to keep.
func (c *Login) Run(ctx context.Context, s *Session) error {
	password, err := s.password(ctx, "Password: ")
	if err != nil {
		return err
	}
	return callOnce(s, c.Remote, func(server *client.Client) (access.Session, error) {
		return server.Login(ctx, access.Login{Username: c.Username, Password: password})
	}, func(session access.Session) { s.Out.Line("%s", session.Token) })
}

type userList struct{ Remote }

func (c *userList) Run(ctx context.Context, s *Session) error {
	return callOnce(s, c.Remote, func(server *client.Client) ([]access.User, error) { return server.Users(ctx) }, func(users []access.User) {
		var rows [][]term.Span
		for _, user := range users {
			rows = append(rows, []term.Span{term.Bold(user.Username), term.Plain(string(user.Role)), term.Dim(localTime(user.CreatedAt))})
		}
		if s.Out.Table("", []term.Column{{Title: "USER"}, {Title: "ROLE"}, {Title: "CREATED"}}, rows); len(rows) == 0 {
			s.Out.Line("There are no users. Add one with `rootstream user add`.")
		}
	})
}

type userAdd struct {
	Username string `arg:""`
	Role     string `default:"viewer" help:"viewer, manager or super-admin."`
	Remote
}

func (c *userAdd) Run(ctx context.Context, s *Session) error {
	role, err := control.ParseRole(c.Role)
	if err != nil {
		return err
	}
	password, err := s.password(ctx, "Password: ", "Again: ")
	if err != nil {
		return err
	}
	return callOnce(s, c.Remote, func(server *client.Client) (access.User, error) {
		return server.CreateUser(ctx, access.NewUser{Username: c.Username, Password: password, Role: role})
	}, s.showUser)
}

type userRole struct {
	Username string `arg:""`
	Role     string `arg:"" help:"viewer, manager or super-admin."`
	Remote
}

func (c *userRole) Run(ctx context.Context, s *Session) error {
	return callOnce(s, c.Remote, func(server *client.Client) (access.User, error) {
		return server.UpdateUser(ctx, c.Username, access.UserChange{Role: control.Role(c.Role)})
	}, s.showUser)
}

type userPassword struct {
	Username string `arg:""`
	Remote
}

func (c *userPassword) Run(ctx context.Context, s *Session) error {
	password, err := s.password(ctx, "New password: ", "Again: ")
	if err != nil {
		return err
	}
	return callOnce(s, c.Remote, func(server *client.Client) (access.User, error) {
		return server.UpdateUser(ctx, c.Username, access.UserChange{Password: &password})
	}, func(user access.User) { s.Out.Line("%s has a new password, and no session.", term.Bold(user.Username)) })
}

type userDelete struct {
	Username string `arg:""`
	Consent
	Remote
}

func (c *userDelete) Run(ctx context.Context, s *Session) error {
	s.Err.Line("This deletes the user %s, and ends their sessions and API tokens.", term.Bold(c.Username))
	if err := c.ask(ctx, s); err != nil {
		return err
	}
	return callOnce(s, c.Remote, func(server *client.Client) (access.User, error) { return server.DeleteUser(ctx, c.Username) },
		func(user access.User) { s.Out.Line("%s is deleted.", term.Bold(user.Username)) })
}
