package access

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A User is a person or a program with a password and a role.
type User struct {
	UserID    string       `json:"userId"`
	Username  string       `json:"username"`
	Role      control.Role `json:"role"`
	CreatedAt time.Time    `json:"createdAt"`
}

// A NewUser creates a user.
type NewUser struct {
	Username string       `json:"username" required:"true" doc:"Up to 64 letters, digits and . _ @ + -. Case does not count."`
	Password string       `json:"password" required:"true" doc:"From 8 to 256 characters."`
	Role     control.Role `json:"role" required:"true" doc:"Viewer, Manager or Super Admin."`
}

// A UserChange changes what it gives.
type UserChange struct {
	Role     control.Role `json:"role,omitempty"`
	Password *string      `json:"password,omitempty" doc:"A new password ends the user's sessions."`
}

// A ChangedUser is a user after a change.
type ChangedUser struct {
	User
	newPassword bool
}

// An account is a stored user.
type account struct {
	User
	Password passwordHash `json:"password"`
	// Epoch rises with each password. A session of an earlier one has ended.
	Epoch uint64 `json:"epoch"`
}

const maxUsers = 1000

var usernamePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+-]{0,63}$`)

// keyOf is where the account of a name is stored.
func keyOf(username string) string { return digest(strings.ToLower(strings.TrimSpace(username))) }

// Users lists the users in order of name.
func (d *Directory) Users(ctx context.Context) ([]User, error) {
	accounts, err := d.users.List(ctx)
	users := []User{}
	for _, a := range accounts {
		users = append(users, a.User)
	}
	slices.SortFunc(users, func(a, b User) int { return cmp.Compare(strings.ToLower(a.Username), strings.ToLower(b.Username)) })
	return users, err
}

// User finds a user by id or name.
func (d *Directory) User(ctx context.Context, ref string) (User, error) {
	users, err := d.Users(ctx)
	if err != nil {
		return User{}, err
	}
	return findUser(users, ref)
}

func findUser(users []User, ref string) (User, error) {
	i := slices.IndexFunc(users, func(u User) bool { return u.UserID == ref })
	if i < 0 {
		i = slices.IndexFunc(users, func(u User) bool { return keyOf(u.Username) == keyOf(ref) })
	}
	if i < 0 {
		return User{}, control.Refuse(model.NotFound.Issue("there is no user %.70q", ref).WithHint("Run `rootstream user list`."))
	}
	return users[i], nil
}

// CreateUser adds a user.
func (d *Directory) CreateUser(ctx context.Context, request NewUser) (User, error) {
	if !usernamePattern.MatchString(request.Username) || strings.EqualFold(request.Username, serverUser) {
		return User{}, control.Refuse(model.InvalidRequest.Issue("a user cannot be called %.70q", request.Username).
			WithHint("Use up to 64 letters, digits and . _ @ + -, and begin with a letter or a digit."))
	}
	role, err := control.ParseRole(string(request.Role))
	if err != nil {
		return User{}, err
	}
	a := &account{User: User{UserID: store.NewID(), Username: request.Username, Role: role, CreatedAt: d.now()}}
	if a.Password, err = d.hash(ctx, request.Password); err != nil {
		return User{}, err
	}
	return a.User, d.exclusively(ctx, func(ctx context.Context) error {
		users, err := d.Users(ctx)
		if err != nil {
			return err
		}
		if other, err := findUser(users, a.Username); err == nil {
			return control.Refuse(model.AlreadyExists.Issue("there is a user %q already", other.Username))
		}
		if len(users) >= maxUsers {
			return control.Refuse(model.LimitExceeded.Issue("there are %d users, which is the limit", maxUsers).WithHint("Delete one."))
		}
		_, err = d.users.Replace(ctx, keyOf(a.Username), a, 0)
		return err
	})
}

// UpdateUser changes a user's role or password.
func (d *Directory) UpdateUser(ctx context.Context, ref string, change UserChange) (user ChangedUser, err error) {
	var password passwordHash
	switch {
	case change.Role != "":
		change.Role, err = control.ParseRole(string(change.Role))
	case change.Password == nil:
		err = control.Refuse(model.InvalidRequest.Issue("the request changes nothing").WithHint("Give role or password."))
	}
	if err == nil && change.Password != nil {
		password, err = d.hash(ctx, *change.Password)
	}
	if err != nil {
		return user, err
	}
	err = d.withUser(ctx, ref, change.Role != "" && change.Role != control.SuperAdmin, func(ctx context.Context, found User) error {
		_, err := d.users.Update(ctx, keyOf(found.Username), func(a *account) error {
			if a.Role = cmp.Or(change.Role, a.Role); change.Password != nil {
				a.Password = password
				a.Epoch++
			}
			user = ChangedUser{a.User, change.Password != nil}
			return nil
		})
		return err
	})
	return user, err
}

// DeleteUser removes a user, whose sessions and API tokens end with that.
func (d *Directory) DeleteUser(ctx context.Context, ref string) (user User, err error) {
	err = d.withUser(ctx, ref, true, func(ctx context.Context, found User) error {
		user = found
		if _, err := d.dropTokens(ctx, found.UserID, func(Token) bool { return true }); err != nil {
			return err
		}
		return d.users.Delete(ctx, keyOf(found.Username))
	})
	return user, err
}

// withUser runs a change to a user under the lock. One that demotes is refused for the last Super Admin.
func (d *Directory) withUser(ctx context.Context, ref string, demotes bool, change func(context.Context, User) error) error {
	return d.exclusively(ctx, func(ctx context.Context) error {
		users, err := d.Users(ctx)
		if err != nil {
			return err
		}
		user, err := findUser(users, ref)
		if err != nil {
			return err
		}
		if demotes && user.Role == control.SuperAdmin && !slices.ContainsFunc(users, func(u User) bool { return u.Role == control.SuperAdmin && u.UserID != user.UserID }) {
			return control.Refuse(model.LastSuperAdmin.Issue("%s is the last user who is a Super Admin", user.Username))
		}
		return change(ctx, user)
	})
}
