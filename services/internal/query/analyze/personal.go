package analyze

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// personalTerms are words, or runs of words written as one, that mark a column as personal data.
var personalTerms = strings.Fields(`address addr birth birthdate birthday birthplace cardholder cardnumber cellphone creditcard
	cvv dob driverlicense driverslicense email emailaddress familyname fax firstname fiscalcode forename fullname gender
	givenname iban ipaddress lastname maidenname middlename mobile nationalid passport passwd password phone phonenumber
	postalcode postcode salary socialsecurity ssn street surname taxcode taxid telephone username zip zipcode`)

// looksPersonal judges a name by its words: BillingPostalCode and e_mail are
// personal. AddressId is not, since it only refers to an address.
func looksPersonal(name string) bool {
	words := wordsOf(name)
	refers := len(words) > 1 && words[len(words)-1] == "id"
	for i, word := range words {
		if slices.Contains(personalTerms, word) && !refers || i > 0 && slices.Contains(personalTerms, words[i-1]+word) {
			return true
		}
	}
	return false
}

// wordsOf splits a name into lower-case words, at punctuation, digits and camel-case boundaries.
func wordsOf(name string) []string {
	var words []string
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		letters, start := []rune(part), 0
		for i := 1; i <= len(letters); i++ {
			if i == len(letters) || unicode.IsUpper(letters[i]) &&
				(unicode.IsLower(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
				words, start = append(words, strings.ToLower(string(letters[start:i]))), i
			}
		}
	}
	return words
}

// isPersonal reports whether an output holds personal data. The entity's overrides come first, by "level.label" and then
// by label. Without one, the label and the source columns decide.
func (l *level) isPersonal(o *bound.Output, sources []bound.Column) bool {
	for _, name := range []string{l.name + "." + o.Label, o.Label} {
		if personal, ok := l.entity.PersonalData[name]; ok {
			return personal
		}
	}
	// An override that differs in letter case can mark a column as personal, but cannot unmark it.
	for name, personal := range l.entity.PersonalData {
		if personal && strings.EqualFold(name, o.Label) {
			return true
		}
	}
	return looksPersonal(o.Label) || slices.ContainsFunc(sources, func(c bound.Column) bool {
		return c.Stored().Sensitive || looksPersonal(c.Name()) || l.entity.PersonalData[c.Name()]
	})
}
