package access

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

const (
	usualTokenDays = 90
	maxTokenDays   = 366
	maxUserTokens  = 50
)

// A Token is a personal API token, without its secret.
type Token struct {
	TokenID   string       `json:"tokenId"`
	Name      string       `json:"name"`
	UserID    string       `json:"userId"`
	Username  string       `json:"username"`
	Role      control.Role `json:"role" doc:"The most that it may do. It never does more than its user may at the time."`
	CreatedAt time.Time    `json:"createdAt"`
	ExpiresAt time.Time    `json:"expiresAt"`
}

// A NewToken asks for an API token.
type NewToken struct {
	Name          string       `json:"name" required:"true"`
	Role          control.Role `json:"role,omitempty" doc:"The default is its user's."`
	ExpiresInDays int          `json:"expiresInDays,omitempty" doc:"From 1 to 366. The default is 90."`
	User          string       `json:"user,omitempty" doc:"An id or a name. Only a Super Admin makes a token for another user."`
}

// An IssuedToken is a new token with its secret, which is never shown again.
type IssuedToken struct {
	Token
	Secret string `json:"token"`
}

// Tokens lists the caller's API tokens, or to a Super Admin everybody's, the newest first.
func (d *Directory) Tokens(ctx context.Context) ([]Token, error) {
	grants, err := d.tokens.List(ctx)
	tokens := []Token{}
	for _, g := range grants {
		if inReach(ctx, g) {
			tokens = append(tokens, g.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.Name, b.Name)) })
	return tokens, err
}

// inReach reports whether the caller may see and revoke a token. An API token reaches none that may do more than itself.
func inReach(ctx context.Context, g *grant) bool {
	caller := IdentityOf(ctx)
	return caller.Role == control.SuperAdmin || g.UserID == caller.UserID && (caller.Credential == BySession || caller.Role.Includes(g.Role))
}

// CreateToken makes an API token. An API token cannot make one, which would outlive its own revocation.
func (d *Directory) CreateToken(ctx context.Context, request NewToken) (IssuedToken, error) {
	owner, err := d.ownerOf(ctx, request)
	if err != nil {
		return IssuedToken{}, err
	}
	role, err := control.ParseRole(string(cmp.Or(request.Role, owner.Role)))
	days := cmp.Or(request.ExpiresInDays, usualTokenDays)
	switch unfit := pipelinefile.CheckName("token", request.Name); {
	case err != nil:
		return IssuedToken{}, err
	case unfit != nil:
		return IssuedToken{}, control.Refuse(*unfit)
	case !owner.Role.Includes(role):
		return IssuedToken{}, control.Refuse(model.Forbidden.Issue("a token cannot have the role %s, since %s is a %s", role, owner.Username, owner.Role))
	case days < 1 || days > maxTokenDays:
		return IssuedToken{}, control.Refuse(model.InvalidRequest.Issue("expiresInDays is %d, and must be from 1 to %d", days, maxTokenDays))
	}
	now := d.now()
	issued := IssuedToken{Secret: newSecret(tokenPrefix), Token: Token{
		TokenID: store.NewID(), Name: request.Name, UserID: owner.UserID, Username: owner.Username,
		Role: role, CreatedAt: now, ExpiresAt: now.AddDate(0, 0, days),
	}}
	return issued, d.exclusively(ctx, func(ctx context.Context) error {
		live, err := d.dropTokens(ctx, owner.UserID, func(t Token) bool { return !now.Before(t.ExpiresAt) })
		if err != nil {
			return err
		}
		if live >= maxUserTokens {
			return control.Refuse(model.LimitExceeded.Issue("%s has %d tokens, which is the limit", owner.Username, live).WithHint("Revoke one."))
		}
		return d.tokens.Put(ctx, digest(issued.Secret), &grant{Token: issued.Token})
	})
}

func (d *Directory) ownerOf(ctx context.Context, request NewToken) (User, error) {
	caller := IdentityOf(ctx)
	switch {
	case caller.Credential == ByAPIToken:
		return User{}, control.Refuse(model.Forbidden.Issue("an API token cannot make another").WithHint("Log in with a password, and make it in that session."))
	case request.User == "" || request.User == caller.UserID || keyOf(request.User) == keyOf(caller.Username):
		return User{UserID: caller.UserID, Username: caller.Username, Role: caller.Role}, nil
	}
	if err := Require(ctx, control.SuperAdmin); err != nil {
		return User{}, err
	}
	return d.User(ctx, request.User)
}

// dropTokens deletes some of a user's tokens, and counts the others.
func (d *Directory) dropTokens(ctx context.Context, userID string, drop func(Token) bool) (kept int, err error) {
	grants, err := d.tokens.List(ctx)
	for key, g := range grants {
		switch {
		case g.UserID != userID:
		case !drop(g.Token):
			kept++
		case err == nil:
			err = d.tokens.Delete(ctx, key)
		}
	}
	return kept, err
}

// RevokeToken ends a token that Tokens would list.
func (d *Directory) RevokeToken(ctx context.Context, id string) (Token, error) {
	grants, err := d.tokens.List(ctx)
	if err != nil {
		return Token{}, err
	}
	for key, g := range grants {
		if g.TokenID == id && inReach(ctx, g) {
			return g.Token, d.tokens.Delete(ctx, key)
		}
	}
	return Token{}, control.Refuse(model.NotFound.Issue("there is no token with that id").WithHint("Take the id from `rootstream token list`."))
}
