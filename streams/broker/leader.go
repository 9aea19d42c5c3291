package broker

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"
)

// A MessageQuery selects the last message of a subject, or its first one at or after a sequence.
type MessageQuery struct {
	LastOf string `json:"last_by_subj,omitempty"`
	NextOf string `json:"next_by_subj,omitempty"`
	From   uint64 `json:"seq,omitempty"`
}

// A LeaderMessage is a message as the leader of its stream has it.
type LeaderMessage struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// ReadFromLeader asks a stream's leader for one message. The client library's own call may be answered by a replica
// that is behind.
func (c *Client) ReadFromLeader(ctx context.Context, stream string, query MessageQuery) (LeaderMessage, error) {
	request, err := json.Marshal(query)
	if err != nil {
		return LeaderMessage{}, err
	}
	reply, err := c.conn.RequestWithContext(ctx, APIPrefix(c.js)+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return LeaderMessage{}, err
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message LeaderMessage       `json:"message"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return LeaderMessage{}, err
	}
	if answer.Error != nil {
		return LeaderMessage{}, answer.Error
	}
	return answer.Message, nil
}
