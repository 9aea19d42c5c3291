package tsql

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/rootstream/rootstream/services/internal/model"
)

// settings holds the settings of a connection string, under the driver's names for them.
type settings map[string]string

// synonyms maps other names of settings to the driver's names. The driver accepts them
// only in ADO.NET syntax, and would ignore them elsewhere.
var synonyms = map[string]string{
	"uid": msdsn.UserID, "pwd": msdsn.Password, "authentication": entraMethod,
	"trust server certificate": msdsn.TrustServerCertificate, "failover_partner": msdsn.FailoverPartner,
}

// readURL splits a connection string of any of the driver's three syntaxes: URL, ADO.NET and ODBC.
func readURL(url string) (settings, error) {
	// The driver splits the string even if a value is wrong. The values are validated later, by check.
	config, _ := msdsn.Parse(url)
	s := settings(config.Parameters).withSynonyms()
	if s["driver"] != "" && !strings.HasPrefix(url, "odbc:") && !strings.HasPrefix(url, "sqlserver://") {
		// This is an ODBC string as the Azure portal shows it. It was parsed as ADO.NET,
		// where braces are not quotes, so it is parsed again.
		config, _ = msdsn.Parse("odbc:" + url)
		maps.Copy(s, settings(config.Parameters).withSynonyms())
	}
	// The driver would parse any other text as a list of unknown settings, and connect to the local machine.
	if s[msdsn.Server] == "" {
		return nil, model.ConnectionInvalid.Issue("the url is not a SQL Server connection string").
			WithHint("Write sqlserver://user:password@host:1433?database=name, with special characters of the password percent-encoded.").Fatal()
	}
	s.setServer(s[msdsn.Server])
	return s, nil
}

// Address is the model.AddressFunc of SQL Server: the server with its instance, the port and the database.
func Address(url string) string {
	s, err := readURL(url)
	if err != nil {
		return url
	}
	return settings{msdsn.Server: s[msdsn.Server], msdsn.Port: s[msdsn.Port], msdsn.Database: s[msdsn.Database]}.String()
}

// withSynonyms adds the driver's name for each setting that is given under another.
func (s settings) withSynonyms() settings {
	for other, name := range synonyms {
		if _, given := s[name]; !given && s[other] != "" {
			s[name] = s[other]
		}
	}
	return s
}

// setServer takes a server as Microsoft's tools spell it, such as tcp:host,1433.
func (s settings) setServer(server string) {
	host, port, hasPort := strings.Cut(strings.TrimPrefix(server, "tcp:"), ",")
	s[msdsn.Server] = host
	if hasPort {
		s[msdsn.Port] = strings.TrimSpace(port)
	}
}

// servers gives the settings for the server, and then those for its failover partner if it has one.
// The driver would try the partner by itself, but check its certificate against the first server's name.
func (s settings) servers() []settings {
	first := maps.Clone(s)
	delete(first, msdsn.FailoverPartner)
	if s[msdsn.FailoverPartner] == "" {
		return []settings{first}
	}
	partner := maps.Clone(first)
	partner.setServer(s[msdsn.FailoverPartner])
	if _, instance, named := strings.Cut(s[msdsn.Server], `\`); named && !strings.Contains(partner[msdsn.Server], `\`) {
		partner[msdsn.Server] += `\` + instance
	}
	if port := s[msdsn.FailOverPort]; port != "" {
		partner[msdsn.Port] = port
	}
	partner[msdsn.ServerSpn] = cmp.Or(s[msdsn.FailoverPartnerSpn], s[msdsn.ServerSpn])
	return []settings{first, partner}
}

// String spells the settings in the syntax of ODBC, which can quote any value.
func (s settings) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		// A name that is blank or contains '=' or ';' is not a real setting, and is left out.
		if strings.TrimSpace(name) != "" && !strings.ContainsAny(name, "=;") {
			pairs = append(pairs, name+"={"+strings.ReplaceAll(s[name], "}", "}}")+"}")
		}
	}
	return "odbc:" + strings.Join(pairs, ";")
}

// check has the driver validate the settings. The driver's error can quote a password, so it is not passed on.
// Instead check leaves out one setting at a time, and names the one without which the rest are valid.
func (s settings) check() (msdsn.Config, error) {
	config, err := msdsn.Parse(s.String())
	if err == nil {
		return config, nil
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		rest := maps.Clone(s)
		delete(rest, name)
		if _, err := msdsn.Parse(rest.String()); err != nil {
			continue
		}
		issue := model.ConnectionInvalid.Issue("the url's setting %q is wrong", name).
			WithHint("See go-mssqldb's README for the values that it takes.")
		if name == msdsn.Certificate || name == msdsn.ServerCertificate {
			issue = issue.WithHint("Name a readable .pem or .der file. " +
				"A servercertificate goes with neither certificate nor hostnameincertificate.")
		}
		return config, issue.Fatal()
	}
	return config, model.ConnectionInvalid.Issue("several settings of the url are wrong").
		WithHint("See go-mssqldb's README for the values that they take.").Fatal()
}

// isLoopback reports whether a host is localhost or a loopback address. It does not look up names.
func isLoopback(host string) bool {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.Unmap().IsLoopback()
	}
	return strings.EqualFold(host, "localhost")
}
