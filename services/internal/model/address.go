package model

// An AddressFunc returns what a connection string points at, without its credentials and tuning, so that a new password does
// not count as a new database. It returns a string that it cannot parse unchanged, and it connects to nothing. The result is
// only for comparing: it is never stored or shown.
type AddressFunc func(url string) string

// of returns the address in a url. Without a function, the whole url is the address.
func (f AddressFunc) of(url string) string {
	if f == nil {
		return url
	}
	return f(url)
}

// SameAddress reports whether two sources' urls point at the same place. One database can have several addresses, so prefer
// an Identity where there is one.
func (s *Source) SameAddress(other *Source) bool {
	return s.URL == other.URL || s.Kind.Address.of(s.URL) == other.Kind.Address.of(other.URL)
}

// SameAddress is like Source.SameAddress, for two targets.
func (t *Target) SameAddress(other *Target) bool {
	return t.URL == other.URL || t.Kind.Address.of(t.URL) == other.Kind.Address.of(other.URL)
}
