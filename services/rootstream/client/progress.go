package client

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/rootstream/rootstream/services/control/api"
)

// readAnswer gives the body of an answer. If lines of progress come first, it passes them on, and gives the response the status that
// the last line has.
func (c *Client) readAnswer(response *http.Response) ([]byte, error) {
	if response.Header.Get("Content-Type") != api.ProgressType {
		return io.ReadAll(response.Body)
	}
	for lines := json.NewDecoder(response.Body); ; {
		var line api.ProgressLine
		if err := lines.Decode(&line); err != nil {
			return nil, err
		}
		if line.Progress == nil {
			response.StatusCode, response.Status = line.Status, strconv.Itoa(line.Status)
			return line.Answer, nil
		}
		if c.OnProgress != nil {
			c.OnProgress(*line.Progress)
		}
	}
}
