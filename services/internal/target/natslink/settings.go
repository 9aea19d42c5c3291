package natslink

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/broker"
)

// checkSettings refuses the settings that can never work.
func checkSettings(s model.Target) error {
	switch {
	case !broker.ValidDomain(s.Domain):
		return model.ConnectionInvalid.Issue("%.80q cannot be a JetStream domain", s.Domain).
			WithHint("Write the domain as the server's configuration has it, without spaces, '.', '*' or '>'.").Fatal()
	case s.URL == "" && s.Username+s.Password+s.CredentialsFile+s.CAFile != "":
		return model.ConnectionInvalid.Issue("the target has credentials or a caFile, but no url").
			WithHint("Give the url of the NATS server, or leave all of them out to use Rootstream's own.").Fatal()
	case s.URL == "":
		return nil
	}
	_, err := readURL(s.URL)
	return err
}

// Address is the model.AddressFunc of NATS: each server's host and port, and its path if it is behind a WebSocket proxy.
func Address(list string) string {
	servers, err := readURL(list)
	if err != nil {
		return list
	}
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, server.Host+strings.TrimSuffix(server.Path, "/"))
	}
	return strings.Join(addresses, ",")
}

// readURL parses a list of servers with net/url, as the NATS client does. The client's own function is not exported.
func readURL(list string) ([]*url.URL, error) {
	var servers []*url.URL
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return nil, model.ConnectionInvalid.Issue("the target's url is not that of a NATS server").
				WithHint("Write nats://host:4222 or tls://host:4222, with commas between several servers.").Fatal()
		}
		servers = append(servers, parsed)
	}
	return servers, nil
}

// dial connects to the server that the settings name.
func dial(s model.Target) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("rootstream target"),
		nats.Timeout(dialTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		// A write buffered during an outage would land long after it was given up on.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(ignoreErrors),
	}
	switch {
	case s.Username != "":
		options = append(options, nats.UserInfo(s.Username, s.Password))
	case s.Password != "":
		options = append(options, nats.Token(s.Password))
	}
	if s.CredentialsFile != "" {
		// The library reads the file again for each connection, so renewed credentials need no restart.
		options = append(options, nats.UserCredentials(s.CredentialsFile))
	}
	if s.CAFile != "" {
		trust := nats.RootCAs(s.CAFile)
		if err := trust(&nats.Options{}); err != nil {
			return nil, model.ConnectionInvalid.Issue("caFile cannot be used: %v", err).Fatal()
		}
		options = append(options, trust)
	}
	conn, err := nats.Connect(s.URL, options...)
	if err != nil {
		return nil, explainDial(err)
	}
	return conn, nil
}

// userToken returns the JWT in a credentials file, or "" if no file is named. It validates the file, because the
// library would treat the text of any other file as a JWT and send it to the server.
func userToken(credentialsFile string) (string, error) {
	if credentialsFile == "" {
		return "", nil
	}
	const hint = "Give the path of a .creds file with a user's JWT and seed, as `nsc generate creds` writes it. " +
		"Every process must be able to read it."
	text, err := target.ReadSecretFile(credentialsFile)
	if err != nil {
		return "", model.ConnectionInvalid.Issue("credentialsFile cannot be read: %v", err).WithHint(hint).Fatal()
	}
	// The parsers' errors are left out, since they may quote the file.
	token, err := jwt.ParseDecoratedJWT(text)
	if err == nil {
		_, err = jwt.DecodeUserClaims(token)
	}
	if err == nil {
		_, err = jwt.ParseDecoratedUserNKey(text)
	}
	if err != nil {
		return "", model.ConnectionInvalid.Issue("credentialsFile does not hold a user's JWT and seed").WithHint(hint).Fatal()
	}
	return token, nil
}
