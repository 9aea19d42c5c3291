package mongodb

import (
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	exampleURL  = "mongodb://user:password@host:27017/shop"
	defaultPort = "27017"
)

// overridden are the options of a url that could lose writes or show old documents. The connector sets them itself.
var overridden = []string{
	"w", "journal", "wtimeout", "wtimeoutms", "retrywrites",
	"readconcernlevel", "readpreference", "readpreferencetags", "maxstaleness", "maxstalenessseconds",
}

// An address is a connection string in its parts. The driver's own parser cannot make it, since that asks DNS about a
// mongodb+srv url and knows no way back to a string.
type address struct {
	scheme, login, hosts, database string
	// options are escaped pairs such as "tls=true".
	options []string
}

func parseAddress(text string) (a address, ok bool) {
	scheme, rest, _ := strings.Cut(text, "://")
	if scheme != connstring.SchemeMongoDB && scheme != connstring.SchemeMongoDBSRV {
		return address{}, false
	}
	a.scheme = scheme
	if login, after, found := strings.Cut(rest, "@"); found {
		a.login, rest = login, after
	}
	rest, options, _ := strings.Cut(rest, "?")
	a.options = strings.FieldsFunc(options, func(r rune) bool { return r == '&' || r == ';' })
	hosts, path, _ := strings.Cut(rest, "/")
	database, err := url.PathUnescape(path)
	a.hosts, a.database = hosts, database
	return a, err == nil && hosts != ""
}

func (a address) url() string {
	login := a.login
	if login != "" {
		login += "@"
	}
	return a.scheme + "://" + login + a.hosts + "/" + url.QueryEscape(a.database) + "?" + strings.Join(a.options, "&")
}

// without leaves out the options that have one of these names, which are in lower case.
func (a address) without(names ...string) address {
	a.options = slices.DeleteFunc(slices.Clone(a.options), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return slices.Contains(names, strings.ToLower(name))
	})
	return a
}

// addressOf is the connector's model.AddressFunc: the hosts with their ports, and the database.
func addressOf(text string) string {
	a, ok := parseAddress(text)
	if !ok {
		return text
	}
	hosts := strings.Split(strings.ToLower(a.hosts), ",")
	for i, host := range hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			hosts[i] = host + ":" + defaultPort
		}
	}
	slices.Sort(hosts)
	return a.scheme + "://" + strings.Join(slices.Compact(hosts), ",") + "/" + a.database
}

// readSettings returns the address to connect to, with the login and the CA file in it.
func readSettings(given model.Target) (address, error) {
	a, ok := parseAddress(given.URL)
	if !ok {
		return address{}, invalidURL()
	}
	a = a.without(overridden...)
	if err := a.setLogin(given.Username, given.Password); err != nil {
		return address{}, err
	}
	if given.CAFile != "" {
		if err := checkCAFile(given.CAFile); err != nil {
			return address{}, err
		}
		a = a.without("tlscafile", "sslcertificateauthorityfile")
		a.options = append(a.options, "tlsCAFile="+url.QueryEscape(given.CAFile))
	}
	offline := a
	if a.scheme == connstring.SchemeMongoDBSRV {
		offline = a.without("srvmaxhosts", "srvservicename")
		offline.scheme = connstring.SchemeMongoDB
	}
	if _, err := connstring.ParseAndValidate(offline.url()); err != nil {
		return address{}, invalidURL()
	}
	return a, checkDatabaseName(a.database)
}

// invalidURL does not pass the driver's message on, since that may quote a part of the password.
func invalidURL() error {
	return model.ConnectionInvalid.Issue("the target's url is not a valid MongoDB connection string").
		WithHint("Write it as %s, and check its options. Percent-encode any of :/?#[]@%% in the password.", exampleURL).Fatal()
}

// setLogin lets a separate username and password take the place of those in the url.
func (a *address) setLogin(username, password string) error {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	name, secret, hasSecret := strings.Cut(a.login, ":")
	if username != "" {
		name = escape(username)
	}
	if password != "" {
		secret, hasSecret = escape(password), true
	}
	if name == "" && hasSecret {
		return model.ConnectionInvalid.Issue("the target has a password and no username").WithHint("Set username too.").Fatal()
	}
	a.login = name
	if hasSecret {
		a.login += ":" + secret
	}
	return nil
}

func checkCAFile(path string) error {
	const hint = "Give the path of a PEM file that every Rootstream process can read."
	text, err := target.ReadSecretFile(path)
	if err != nil {
		return model.ConnectionInvalid.Issue("the target's caFile cannot be read: %v", err).WithHint(hint).Fatal()
	}
	if !x509.NewCertPool().AppendCertsFromPEM(text) {
		return model.ConnectionInvalid.Issue("the target's caFile holds no certificate").WithHint(hint).Fatal()
	}
	return nil
}
