package randomtest

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
)

// A palette is column types that a database compares with each other.
type palette struct {
	name    string
	dialect query.Dialect
	types   []*columnType
	// constants are what conditions compare columns with, in ascending order.
	constants [3]string
	// functions are formats that make a value of the palette from another.
	functions []string
	// clocks are values of the palette that change during the first days of March 2024.
	clocks []string
}

// A columnType has so few values that rows often join, in spellings that only some comparisons equate.
type columnType struct {
	declaration string
	values      []string
	// ignoresCase is set if a group of its values may show any of several spellings.
	ignoresCase bool
}

func typed(declaration string, values ...string) *columnType {
	return &columnType{declaration: declaration, values: values}
}

func caseless(declaration string, values ...string) *columnType {
	return &columnType{declaration: declaration, values: values, ignoresCase: true}
}

func (p palette) ignoresCase() bool {
	return slices.ContainsFunc(p.types, func(t *columnType) bool { return t.ignoresCase })
}

// mixesAffinities reports whether SQLite converts the palette's values. It does not define which affinity a union then has.
func (p palette) mixesAffinities() bool { return p.name == "affinities" }

var (
	smallNumbers = [3]string{"1", "2", "3"}
	letters      = [3]string{"'a'", "'b'", "'c'"}
	arithmetic   = []string{"(%s + 1)", "abs(%s - 2)"}
	textual      = []string{"lower(%s)", "upper(%s)", "substr(%s, 1, 1)"}
)

// sqlitePalettes hold plain integers, and the affinities and collations by which SQLite converts before it compares.
func sqlitePalettes() []palette {
	var (
		whole  = typed("INT", "1", "1", "2", "2", "3", "4")
		digits = []string{"'1'", "'1'", "'2'", "'02'", "'a'", "'A'"}
		words  = []string{"'a'", "'a'", "'A'", "'b'", "'B'", "'c'"}
		day    = "CAST(strftime('%d', 'now') AS INT)"
	)
	integers := palette{"integers", query.SQLite, []*columnType{whole}, smallNumbers, arithmetic, []string{day, "(5 - " + day + ")"}}
	return []palette{
		integers,
		integers,
		{
			"affinities", query.SQLite, []*columnType{whole, whole, typed("TEXT", digits...), caseless("TEXT COLLATE NOCASE", digits...)},
			smallNumbers, []string{"(%s + 1)", "lower(%s)", "CAST(%s AS TEXT)", "CAST(%s AS INT)"}, []string{day},
		},
		{
			"collations", query.SQLite, []*columnType{typed("TEXT", words...), caseless("TEXT COLLATE NOCASE", words...)},
			letters, textual, []string{"char(96 + " + day + ")"},
		},
	}
}

// postgresPalettes hold the comparisons that are not one of bytes, or that convert a side first.
func postgresPalettes() []palette {
	var (
		small   = typed("smallint", "1", "1", "2", "2", "3", "4464")
		whole   = typed("integer", "1", "1", "2", "2", "3", "70000") // 4464, if it wraps
		big     = typed("bigint", "1", "1", "2", "2", "70000", "4294967297")
		cents   = typed("numeric(8,2)", "1", "1", "2", "2", "1.5", "0.1")
		unsized = typed("numeric", "1", "1.0", "2", "2.000", "1.50", "1.004", "0.1")
		double  = typed("double precision", "1", "1", "2", "1.5", "0.1")
		single  = typed("real", "1", "1", "2", "1.5", "0.1")
		day     = []string{"CAST(extract(day FROM now()) AS integer)"}

		words   = []string{"'a'", "'a'", "'A'", "'a '", "'b'", "'b'", "'B'", "'c'"}
		text    = typed("text", words...)
		varying = typed("varchar(3)", words...)
		citext  = caseless("citext", words...)
		nocase  = func(name string) *columnType { return caseless(name+" COLLATE nocase", words...) }
		letter  = []string{"chr(96 + " + day[0] + ")"}

		guid  = func(last string) string { return "'00000000-0000-4000-8000-00000000000" + last + "'" }
		uuid  = typed("uuid", guid("a"), guid("A"), guid("b"), guid("b"), guid("c"), guid("d"))
		days  = [3]string{"'2024-02-28'", "'2024-02-29'", "'2024-03-01'"}
		date  = typed("date", days[0], days[0], days[1], days[1], days[2], "'infinity'")
		local = typed("timestamp", days[0], days[0], days[1], days[1], "'2024-02-28 00:00:00.5'", "'infinity'")
		zoned = typed("timestamptz", days[0], "'2024-02-28 02:00+02'", days[1], days[1], "'2024-02-28 00:00:00.5'")
	)
	const d = query.Postgres
	return []palette{
		{"widths", d, []*columnType{big, whole, small}, smallNumbers, arithmetic, day},
		{"scales", d, []*columnType{unsized, cents, whole}, smallNumbers, arithmetic, day},
		{"floats", d, []*columnType{double, single, cents, whole}, smallNumbers, arithmetic, day},
		{"padding", d, []*columnType{text, varying, typed("char(3)", words...), typed("char(2)", words...)}, letters, textual, letter},
		{
			"mixed collations", d,
			[]*columnType{text, nocase("text"), nocase("varchar(3)"), nocase("char(3)"), typed(`text COLLATE "C"`, words...)},
			letters, textual, letter,
		},
		{"citext", d, []*columnType{citext, citext, text, varying}, letters, textual, letter},
		{"uuids", d, []*columnType{uuid}, [3]string{guid("a"), guid("b"), guid("c")}, []string{"CAST(CAST(%s AS text) AS uuid)"}, nil},
		{
			"dates", d, []*columnType{date, date, local, zoned}, days, []string{"CAST(%s AS date)", "(%s + interval '1 day')"},
			[]string{"(now() - interval '3 days')", "(CURRENT_DATE - 2)"},
		},
	}
}
