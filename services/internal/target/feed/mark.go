package feed

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natslink"
)

const markVersion = 1

// A mark is a target.Mark, decoded.
type mark struct {
	Created string `json:"created"`
	// Subject changes when the entity is renamed.
	Subject string `json:"subject,omitempty"`
	// Kept is the sequence of a DDL record that only a purge can remove, or 0 if there is none.
	Kept uint64 `json:"kept,omitempty"`
	// Rewound is the latest natslink.State.Rewound that has been reported.
	Rewound int64 `json:"rewound,omitempty"`
}

// refuseLimits returns an issue if the stream drops records before they expire. Consumers could not tell which records were dropped.
func refuseLimits(config jetstream.StreamConfig) *model.Issue {
	limits := natslink.SizeLimits(config)
	if config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject {
		effect := fmt.Sprintf("keeps only the last %d messages of a table", config.MaxMsgsPerSubject)
		limits = append(limits, natslink.Limit{Effect: effect, Cure: "--max-msgs-per-subject=-1"})
	}
	return natslink.RefuseLimits(config.Name, limits)
}

// Mark implements target.Marker. It does not report records that expired by age, because Consumers checks for that loss.
func (t *table) Mark(ctx context.Context, earlier target.Mark) (text target.Mark, loss string, err error) {
	was, err := target.DecodeMark[mark](earlier, markVersion)
	if err != nil {
		return "", "", err
	}
	state, err := t.stream.State(ctx)
	if err != nil {
		return "", "", err
	}
	now := mark{Created: state.History(), Subject: t.subject, Rewound: max(was.Rewound, state.Rewound)}
	name := state.Config.Name
	limited := refuseLimits(state.Config)
	switch {
	case limited != nil:
		loss = limited.Message
	case was.Created != "" && was.Created != now.Created:
		loss = fmt.Sprintf("the stream %s is not the one that was written: it was created anew, or is on another server", name)
	case was.Created != "" && was.Rewound != now.Rewound:
		loss = fmt.Sprintf("the server of the stream %s has lost messages that it had acknowledged", name)
	case was.Subject != "" && was.Subject != now.Subject:
		var last natslink.Message
		if last, err = t.stream.Last(ctx, t.subject); last.Sequence != 0 {
			loss = fmt.Sprintf("%s has records from before the entity got this name, and lacks the deletes since", t.subject)
		}
	case was.Kept == 0:
		now.Kept, err = t.keptRecord(ctx)
	default:
		var record natslink.Message
		if record, err = t.stream.At(ctx, was.Kept); record.Sequence == 0 {
			loss = fmt.Sprintf("the stream %s was purged", name)
		} else if record.Subject == t.subject {
			now.Kept = was.Kept
		}
	}
	if err != nil {
		return "", "", err
	}
	text, err = target.NewMark(markVersion, now)
	return text, loss, err
}

// schemaOf returns the DDL record that a message refers to, or the message itself if it refers to none.
func (t *table) schemaOf(ctx context.Context, message natslink.Message) (natslink.Message, error) {
	if schema, _ := strconv.ParseUint(message.Header.Get(schemaHeader), 10, 64); schema != 0 {
		return t.stream.At(ctx, schema)
	}
	return message, nil
}

// keptRecord returns the sequence of the current DDL record if that record never expires, and 0 otherwise.
func (t *table) keptRecord(ctx context.Context) (uint64, error) {
	last, err := t.stream.Last(ctx, t.subject)
	if err != nil {
		return 0, err
	}
	record, err := t.schemaOf(ctx, last)
	if err != nil || !neverExpires(record) {
		return 0, err
	}
	return record.Sequence, nil
}

func neverExpires(message natslink.Message) bool {
	return message.Header.Get(jetstream.MsgTTLHeader) == "never"
}

// Position implements target.Positioner.
func (t *table) Position(ctx context.Context) (target.Position, error) { return t.stream.Position(ctx) }

// Overwritten implements target.OffsetReuser.
func (t *table) Overwritten(ctx context.Context, earlier target.Position) (bool, error) {
	return t.stream.Overwritten(ctx, earlier)
}

// Server implements target.Restarter.
func (t *table) Server(ctx context.Context) (target.Server, error) { return t.stream.Server(ctx) }
