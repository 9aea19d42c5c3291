package natslink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/broker"
)

// A denial is the server's report that the user may not use a subject.
type denial struct {
	subscribing bool
	// subjects is the reported subject, with a wildcard in place of a key, an entity or a random name.
	subjects string
}

var (
	violation = regexp.MustCompile(`Permissions Violation for (Publish|Subscription) to "([^"]+)"`)
	// general matches the prefix of a subject that a permission would name, up to its wildcard.
	general = regexp.MustCompile(`^(_INBOX|feed\.[^.]+|(\$JS\.[^.]+\.API\.)?\$KV\.[^.]+|` +
		`\$JS\.([^.]+\.)?API\.CONSUMER\.(CREATE|DELETE|MSG\.NEXT)\.[^.]+)\.`)
	// routing matches the API prefix, which differs between a subject as it is sent to a domain and as that domain's server checks it.
	routing = regexp.MustCompile(`^\$JS\.([^.]+\.)?API\.`)
)

func generalize(subject string) string {
	if prefix := general.FindString(subject); prefix != "" {
		return prefix + ">"
	}
	return subject
}

// denialIn parses a connection's last error as a denial. It returns nil if the error is not a permissions violation.
func denialIn(err error) *denial {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	parts := violation.FindStringSubmatch(err.Error())
	if parts == nil {
		return nil
	}
	return &denial{subscribing: parts[1] == "Subscription", subjects: generalize(parts[2])}
}

func (d *denial) Error() string {
	if d.subscribing {
		return fmt.Sprintf("Permissions Violation for Subscription to %q", d.subjects)
	}
	return fmt.Sprintf("Permissions Violation for Publish to %q", d.subjects)
}

func (d *denial) concerns(subject string) bool {
	return routing.ReplaceAllString(d.subjects, "") == routing.ReplaceAllString(generalize(subject), "")
}

// deniedIssue returns an issue that quotes the server's reports, with a hint that lists the permissions to add.
func deniedIssue(denials ...*denial) model.Issue {
	var words, cures, publish []string
	for _, d := range denials {
		words = append(words, d.Error())
		if d.subscribing {
			cures = append(cures, "subscribe to "+strconv.Quote(d.subjects))
		} else {
			publish = append(publish, strconv.Quote(d.subjects))
		}
	}
	if len(publish) > 0 {
		cures = append(cures, "publish to "+strings.Join(publish, ", "))
	}
	return model.AuthenticationFailed.Issue("NATS refuses the target's user: %s", strings.Join(words, "; ")).
		WithHint("In the user's permissions, allow it to %s, and see that no deny covers that. "+
			"Then reload the server, or renew the credentials file.", strings.Join(cures, " and "))
}

// probe finds which of the subjects the user may not publish to, and whether it may subscribe to replies.
//
// The only way to find out is to send a message. Each is an empty JSON object, which the server can parse and so does not log. As a request
// it names nothing to create or change, and as a write it expects a stream that does not exist. The messages use their own connection, so
// that every violation reported there is about them.
func (s *Session) probe(ctx context.Context, subjects []string) ([]*denial, error) {
	prober, err := s.another("check")
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	defer prober.close()
	conn := prober.js.Conn()
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	var denials []*denial
	// The server reports a violation before it answers the flush.
	note := func(err error) error {
		if err == nil {
			err = conn.FlushWithContext(bounded)
		}
		d := denialIn(conn.LastError())
		if d == nil {
			return err
		}
		if len(denials) == 0 || *denials[len(denials)-1] != *d {
			denials = append(denials, d)
		}
		return err
	}
	_, err = conn.SubscribeSync(conn.NewInbox() + ".*")
	err = note(err)
	header := nats.Header{jetstream.ExpectedStreamHeader: {"rootstream-check-" + rand.Text()}}
	for i := 0; i < len(subjects) && err == nil; i++ {
		err = note(conn.PublishMsg(&nats.Msg{Subject: subjects[i], Header: header, Data: []byte("{}")}))
	}
	return denials, s.explain(ctx, err)
}

// Needs are what an entity does with a stream, besides reading its messages and creating it if it is absent.
type Needs struct {
	Stream string
	// Subject is one that the entity would publish to.
	Subject string
	// Walk is set if the entity lists the stream's messages.
	Walk bool
	// Consumers is set if the entity lists the stream's consumers.
	Consumers bool
}

// Check lists the permissions that the user lacks, or else the limits of the account that are in the way. It changes nothing.
func (l *Link) Check(ctx context.Context, needs Needs) ([]model.Issue, error) {
	session, account, err := l.account(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := l.Stream(ctx, needs.Stream)
	if err != nil && !model.HasCode(err, model.TargetNotFound) && !model.HasCode(err, model.AuthenticationFailed) {
		return nil, err
	}
	subjects := []string{needs.Subject}
	use := func(request, rest string) { subjects = append(subjects, session.api(request+"."+needs.Stream+rest)) }
	use("STREAM.INFO", "")
	use("STREAM.MSG.GET", "")
	if needs.Consumers {
		use("CONSUMER.LIST", "")
	}
	if needs.Walk {
		consumer := "." + rand.Text()
		use("CONSUMER.CREATE", consumer)
		use("CONSUMER.MSG.NEXT", consumer)
		use("CONSUMER.DELETE", consumer)
	}
	room := roomIn(account, broker.LikelyReplicas(session.js))
	if stream == nil {
		use("STREAM.CREATE", "")
	}
	willGrow := room.Limits.MaxBytesRequired
	if stream != nil {
		willGrow = grows(stream.Config)
	}
	if willGrow {
		use("STREAM.UPDATE", "")
	}
	denials, err := session.probe(ctx, subjects)
	switch {
	case err != nil:
		return nil, err
	case len(denials) > 0:
		return []model.Issue{deniedIssue(denials...)}, nil
	case stream == nil:
		return room.forStream(needs.Stream), nil
	}
	return nil, nil
}
