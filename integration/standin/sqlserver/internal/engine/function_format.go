package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// culture is how .NET writes numbers and dates in one place. In its amounts, n stands for the number.
type culture struct {
	point, thousands, dateSeparator string
	amount, negativeAmount          string
	dates                           map[string]string // the standard formats
	english                         bool
}

var cultures = map[string]culture{
	"en-us": {".", ",", "/", "$n", "($n)", map[string]string{"d": "M/d/yyyy", "D": "dddd, MMMM d, yyyy"}, true},
	"en-gb": {".", ",", "/", "£n", "-£n", map[string]string{"d": "dd/MM/yyyy", "D": "dd MMMM yyyy"}, true},
	"de-de": {",", ".", ".", "n €", "-n €", map[string]string{"d": "dd.MM.yyyy"}, false},
}

// format is FORMAT. Without a culture it takes that of us_english, the only language of a session here.
func format(sc *scope, args []expr) expr {
	t := args[0].typ
	if t.Kind == value.Time {
		panic(unsupported("FORMAT of a time"))
	} else if !t.Kind.IsTemporal() && (!t.Kind.IsNumber() || t.Kind == value.Bit) {
		panic(fail(8116, "Argument data type %s is invalid for argument 1 of format function.", t.Kind))
	}
	args = append(args, constant(textType, value.FromString("en-US")))
	result := sc.session.db.collated(value.Sized(value.NVarChar, 4000))
	return strict(result, []expr{args[0], args[1].as(textType), args[2].as(textType)}, func(v row) value.Value {
		c, ok := cultures[strings.ToLower(v[2].S)]
		if !ok {
			panic(unsupported("the culture %s", v[2].S))
		}
		if t.Kind.IsTemporal() {
			moment := v[0].Time()
			return value.FromString(c.date(choose(t.Kind == value.DateTime, moment.Round(time.Millisecond), moment), v[1].S))
		}
		return value.FromString(c.number(t, v[0], v[1].S))
	})
}

var (
	dateToken   = regexp.MustCompile(`y+|M+|d+|H+|h+|m+|s+|f+|t+|'[^']*'|"[^"]*"|\\.|.`)
	dateLayouts = map[string]string{
		"yyyy": "2006", "yy": "06", "MM": "01", "M": "1", "dd": "02", "d": "2", "HH": "15", "hh": "03", "h": "3", "mm": "04", "ss": "05",
	}
	englishLayouts = map[string]string{"MMMM": "January", "MMM": "Jan", "dddd": "Monday", "ddd": "Mon", "tt": "PM"}
)

func (c culture) date(t time.Time, pattern string) string {
	custom := cmp.Or(c.dates[pattern], pattern)
	if len(custom) < 2 {
		panic(unsupported("the date format %q", pattern))
	}
	return dateToken.ReplaceAllStringFunc(custom, func(token string) string {
		switch {
		case dateLayouts[token] != "":
			return t.Format(dateLayouts[token])
		case englishLayouts[token] != "" && c.english:
			return t.Format(englishLayouts[token])
		case token[0] == 'f' && len(token) <= 7:
			return fmt.Sprintf("%09d", t.Nanosecond())[:len(token)]
		case token == "/":
			return c.dateSeparator
		case token[0] == '\\' && len(token) > 1:
			return token[1:]
		case (token[0] == '\'' || token[0] == '"') && len(token) > 1:
			return token[1 : len(token)-1]
		case strings.Contains(" -.,:TZ", token):
			return token
		}
		panic(unsupported("%s in the date format %q", token, pattern))
	})
}

var (
	standardNumber = regexp.MustCompile(`^([CDFN])(\d?)$`)
	customNumber   = regexp.MustCompile(`^(#,##|#*)(0+)(?:\.(0+))?$`)
)

func (c culture) number(t value.Type, v value.Value, pattern string) string {
	if m := customNumber.FindStringSubmatch(pattern); m != nil {
		sign, digits := c.digits(t, v, len(m[2]), len(m[3]), m[1] == "#,##")
		return sign + digits
	}
	m := standardNumber.FindStringSubmatch(strings.ToUpper(pattern))
	if m == nil {
		panic(unsupported("the number format %q", pattern))
	}
	if m[1] == "D" {
		if !t.Kind.IsInteger() {
			panic(unsupported("the number format %q for %s", pattern, t.Kind))
		}
		width, _ := strconv.Atoi(m[2])
		sign, digits := c.digits(t, v, width, 0, false)
		return sign + digits
	}
	decimals, _ := strconv.Atoi(cmp.Or(m[2], "2"))
	sign, digits := c.digits(t, v, 1, decimals, m[1] != "F")
	if m[1] == "C" {
		return strings.Replace(choose(sign == "", c.amount, c.negativeAmount), "n", digits, 1)
	}
	return sign + digits
}

// digits rounds a number to so many decimals, and gives it at least width digits before them.
func (c culture) digits(t value.Type, v value.Value, width, decimals int, grouped bool) (sign, digits string) {
	text := value.FormatExact(value.Cast(t, value.DecimalOf(38, decimals), value.NoStyle)(v), decimals)
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(text, ".")
	whole = strings.Repeat("0", max(width-len(whole), 0)) + whole
	for at := len(whole) - 3; grouped && at > 0; at -= 3 {
		whole = whole[:at] + c.thousands + whole[at:]
	}
	return choose(negative, "-", ""), whole + choose(decimals > 0, c.point, "") + fraction
}
