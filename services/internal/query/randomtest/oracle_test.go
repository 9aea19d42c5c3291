package randomtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An oracle runs a model's statements as they were written, and lets the database join the levels. Of the product it knows only
// the labels of a root key that the model leaves out.
type oracle struct {
	*testbed
	levels []*level
	key    []string
}

// A state has, for each level, the rows of each link. A link is the JSON of the parent's values, or of the root key.
type state map[*level]map[string][]oracleRow

type oracleRow struct {
	// text is the row in a form that can be compared.
	text string
	// key is set for a root. links has the link of each child level.
	key   string
	links []string
}

func qualified(alias string, labels []string) []string {
	return lists.Map(labels, func(label string) string { return alias + "." + label })
}

// columns lists the labels that the oracle compares.
func (l *level) columns() []string {
	if l.ordered {
		return append(slices.Clip(labels), "o")
	}
	return labels
}

func (o *oracle) statement() string {
	var with, selects []string
	add := func(l, parent *level, own, given []string) {
		links := strings.Join(lists.AppendNew([]string{}, given...), ", ") + " FROM " + parent.name
		if same := o.jsonArray(given...); o.dialect == query.SQLite {
			links += " GROUP BY " + same
		} else {
			links = "DISTINCT ON (" + same + ") " + links
		}
		var on []string
		for i := range own {
			on = append(on, "p."+given[i]+" = r."+own[i])
		}
		of := func(alias string, labels []string) string { return o.jsonArray(qualified(alias, labels)...) }
		parts := []string{of("p", given), of("r", l.columns()), of("r", own)}
		for _, child := range l.children {
			parts = append(parts, of("r", child.given))
		}
		with = append(with, l.name+" AS MATERIALIZED ("+revealed.Replace(l.sql)+")", l.name+"_links AS MATERIALIZED (SELECT "+links+")")
		selects = append(selects, fmt.Sprintf("SELECT %d, %s FROM %s_links p CROSS JOIN %[3]s r%s",
			slices.Index(o.levels, l), strings.Join(parts, " || '|' || "), l.name, clause(" WHERE ", on)))
	}
	add(o.levels[0], o.levels[0], o.key, o.key)
	for _, l := range o.levels {
		for _, child := range l.children {
			add(child, l, child.own, child.given)
		}
	}
	return o.stopClock("WITH " + strings.Join(with, ",\n") + "\n" + strings.Join(selects, "\nUNION ALL "))
}

func (o *oracle) read() (state, error) {
	rows, err := o.Query(o.statement())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	s := state{}
	for _, l := range o.levels {
		s[l] = map[string][]oracleRow{}
	}
	for rows.Next() {
		var index int
		var text string
		if err := rows.Scan(&index, &text); err != nil {
			return nil, err
		}
		l, parts := o.levels[index], strings.Split(text, "|")
		s[l][parts[0]] = append(s[l][parts[0]], oracleRow{text: l.normalize(valuesOf(parts[1])), key: parts[2], links: parts[3:]})
	}
	return s, rows.Err()
}

// valuesOf splits a JSON array of the palettes' values, none of which holds a comma.
func valuesOf(array string) []string {
	values := strings.Split(array[1:len(array)-1], ",")
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return values
}

// normalize writes the first values of a level's row so that it does not matter who made their JSON.
func (l *level) normalize(values []string) string {
	written := make([]string, len(values))
	for i, value := range values {
		var text string
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			value = strconv.FormatFloat(number, 'g', -1, 64)
		} else if value[0] == '"' && json.Unmarshal([]byte(value), &text) == nil {
			value = "'" + strings.TrimRight(ownSpelling.Replace(text), " ") + "'"
		}
		if i < len(l.values) && l.values[i].anyCase {
			value = strings.ToLower(value)
		}
		written[i] = value
	}
	return strings.Join(written, ",")
}

// ownSpelling writes an instant as a document does.
var ownSpelling = strings.NewReplacer("+00:00", "Z")

// contested stands for the document of a key that several rows spell differently. That is a data error, and has no right document.
const contested = "contested"

// documents describes the document of each root, by its normalized key.
func (o *oracle) documents(s state) map[string]string {
	type list struct {
		level *level
		link  string
	}
	known := map[list]string{}
	var describe func(l *level, rows []oracleRow) string
	describe = func(l *level, rows []oracleRow) string {
		var items []string
		for _, row := range rows {
			item := row.text
			for i, child := range l.children {
				below := list{child, row.links[i]}
				if known[below] == "" {
					known[below] = fmt.Sprintf(" %.4x", sha256.Sum256([]byte(describe(child, s[child][below.link]))))
				}
				item += known[below]
			}
			items = append(items, item)
		}
		slices.Sort(items)
		return strings.Join(items, "; ")
	}
	root, byKey, documents := o.levels[0], map[string][]oracleRow{}, map[string]string{}
	for link, rows := range s[root] {
		for _, row := range rows {
			key := root.normalize(valuesOf(link))
			if row.key == link {
				byKey[key] = append(byKey[key], row)
			} else if root.normalize(valuesOf(row.key)) != key {
				documents[key] = contested
			}
		}
	}
	for key, rows := range byKey {
		documents[key] = cmp.Or(documents[key], describe(root, rows))
	}
	return documents
}
