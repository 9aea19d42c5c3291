package datatype

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// A key's value travels as text, which the server casts to the column's own
// type. Sent in the driver's types it would make the server convert the column:
// a varchar would lose its index and its order, and a datetime its equality.

var (
	guidPattern   = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	numberPattern = regexp.MustCompile(`^-?[0-9]{1,400}(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?$`)
	wordPattern   = regexp.MustCompile(`^\w+$`)
)

// Spell returns the text that CastFromText casts to exactly this value. It reports false if the type
// cannot hold the value, which means that a cast would fail, round or truncate.
func Spell(t model.Type, value model.Value) (string, bool) {
	if value == document.Null {
		return "", false
	}
	text := value.Text()
	switch t.Family {
	case model.Boolean:
		truth, err := strconv.ParseBool(text)
		if truth {
			return "1", true
		}
		return "0", err == nil
	case model.Integer, model.Decimal:
		return spellExact(t, text)
	case model.Float:
		return spellFloat(t, text)
	case model.Text:
		return spellText(t, text)
	case model.Binary:
		data, err := base64.StdEncoding.DecodeString(text)
		return "0x" + hex.EncodeToString(data), err == nil && (t.Length == 0 || len(data) <= t.Length)
	case model.Date, model.Time, model.DateTime, model.DateTimeOffset:
		return spellTime(t, text)
	case model.UUID:
		return text, guidPattern.MatchString(text)
	}
	return text, t.Name == "hierarchyid" && tsql.IsHierarchy(text)
}

func spellExact(t model.Type, text string) (string, bool) {
	if t.Family == model.Integer {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			if usual := strconv.AppendInt(make([]byte, 0, 20), n, 10); string(usual) != text {
				text = string(usual)
			}
			return text, inRange(t.Name, n)
		}
	}
	if !numberPattern.MatchString(text) {
		return "", false
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	units := new(big.Rat).Mul(number, new(big.Rat).SetInt(powerOfTen(t.Scale)))
	if base := baseOf(t); base == "decimal" || base == "numeric" {
		ok = units.Num().CmpAbs(powerOfTen(t.Precision)) < 0
	} else {
		ok = units.Num().IsInt64() && inRange(t.Name, units.Num().Int64())
	}
	return number.FloatString(t.Scale), ok && units.IsInt()
}

// inRange reports whether an integer or money type can hold a value, which is given in the type's smallest units.
func inRange(name string, units int64) bool {
	switch name {
	case "tinyint":
		return 0 <= units && units <= math.MaxUint8
	case "smallint":
		return math.MinInt16 <= units && units <= math.MaxInt16
	case "int", "smallmoney":
		return math.MinInt32 <= units && units <= math.MaxInt32
	}
	return true
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func spellFloat(t model.Type, text string) (string, bool) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !numberPattern.MatchString(text) {
		return "", false
	}
	if t.Name == "real" {
		// The number must be either the exact value of a real, or the shortest decimal form of one.
		narrow, err := strconv.ParseFloat(text, 32)
		written, _ := strconv.ParseFloat(strconv.FormatFloat(narrow, 'e', -1, 32), 64)
		if err != nil || f != narrow && f != written {
			return "", false
		}
		f = narrow
	}
	return strconv.FormatFloat(f, 'e', -1, 64), true
}

func spellText(t model.Type, text string) (string, bool) {
	if t.Length == 0 || len(text) <= t.Length {
		return text, true
	}
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	// Comparisons ignore trailing spaces, so those that do not fit are dropped.
	for ; units > t.Length && strings.HasSuffix(text, " "); units-- {
		text = text[:len(text)-1]
	}
	return text, units <= t.Length
}

// Widened gives a type of varying length the greatest length short of (max). It returns any other type as it is.
func Widened(t model.Type) model.Type {
	base := baseOf(t)
	if length := map[string]int{"varchar": 8000, "varbinary": 8000, "nvarchar": 4000}[base]; length > 0 && t.Length > 0 {
		t.Name, t.Length = fmt.Sprintf("%s(%d)", base, length), length
	}
	return t
}

func spellTime(t model.Type, text string) (string, bool) {
	at, err := time.Parse(document.TimeLayout(t.Family), text)
	if err != nil || at.Nanosecond()%int(math.Pow10(9-t.Scale)) != 0 {
		return "", false
	}
	ok := t.Family == model.Time || at.Year() >= 1
	switch baseOf(t) {
	case "datetime":
		// It counts in 1/300 s, which the driver rounds to .000, .003 and .007.
		digit := at.Nanosecond() / int(time.Millisecond) % 10
		ok = at.Year() >= 1753 && (digit == 0 || digit == 3 || digit == 7)
	case "smalldatetime":
		ok = at.Year() >= 1900 && at.Before(time.Date(2079, 6, 7, 0, 0, 0, 0, time.UTC)) && at.Second() == 0
	case "datetimeoffset":
		_, offset := at.Zone()
		year := at.UTC().Year()
		offsetFits := max(offset, -offset) <= 14*3600
		yearFits := 1 <= year && year <= 9999
		return at.Format("2006-01-02T15:04:05.9999999-07:00"), ok && offsetFits && yearFits
	}
	return at.Format(document.TimeLayout(t.Family)), ok
}

// TransportType is the type in which OPENJSON hands a spelled value to CastFromText.
func TransportType(t model.Type) string {
	length := t.Length
	switch t.Family {
	case model.Text:
	case model.Binary:
		if length > 0 {
			length = 2 + 2*length
		}
	case model.Other, model.Dynamic:
		length = 0
	default:
		length = 64
	}
	if length == 0 || length > 4000 {
		return "nvarchar(max)"
	}
	return fmt.Sprintf("nvarchar(%d)", length)
}

// CastFromText casts an nvarchar expression that holds a spelled value.
func CastFromText(text string, t model.Type) string {
	switch t.Family {
	case model.Binary:
		return fmt.Sprintf("CONVERT(%s, %s, 1)", t.Name, text)
	case model.Text:
		// The collation comes first, since it chooses the code page.
		text = Collated(text, t)
	}
	return fmt.Sprintf("CAST(%s AS %s)", text, t.Name)
}

// Collated gives a text expression the collation of a type.
func Collated(text string, t model.Type) string {
	// A collation's name cannot be quoted.
	if !wordPattern.MatchString(t.Collation) {
		return text
	}
	return text + " COLLATE " + t.Collation
}

// BindValue adds a value as a parameter, and returns an expression that casts it to type t. It reports
// false if the type cannot hold the value.
func BindValue(args *sqlread.Args, t model.Type, value model.Value) (string, bool) {
	text, ok := Spell(t, value)
	return CastFromText(connection.Bind(args, text), t), ok
}
