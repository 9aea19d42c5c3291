package engine

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

var xmlName = regexp.MustCompile(`^[\pL_][\pL\d_.-]*$`)

func xmlEscapes(pairs ...string) *strings.Replacer {
	pairs = append(pairs, "&", "&amp;", "<", "&lt;", ">", "&gt;")
	for c := range ' ' {
		pairs = append(pairs, string(c), fmt.Sprintf("&#x%02X;", c))
	}
	return strings.NewReplacer(pairs...)
}

var xmlText, xmlAttribute = xmlEscapes("\t", "\t", "\n", "\n"), xmlEscapes(`"`, "&quot;")

// isXMLText reports whether a column of this name is written with no element around it.
func isXMLText(name string) bool { return slices.Contains([]string{"", "*", "text()", "data()"}, name) }

func checkXMLColumns(fields []field, element string) {
	for i, f := range fields {
		name, attribute := strings.CutPrefix(f.name, "@")
		switch {
		case f.typ.Kind.IsCLR():
			panic(fail(6865, "FOR XML does not support CLR types - cast CLR types explicitly into one of the supported types."))
		case isXMLText(f.name):
		case strings.ContainsAny(name, "/(:") || i > 0 && f.name == fields[i-1].name:
			panic(unsupported("the column name %s in FOR XML PATH", f.name))
		case !xmlName.MatchString(name):
			panic(fail(6850, "Column name '%s' contains an invalid XML identifier as required by FOR XML.", f.name))
		case attribute && element == "":
			panic(fail(6864, "Row tag omission (empty row tag name) cannot be used with attribute-centric FOR XML serialization."))
		case attribute && i > 0 && !strings.HasPrefix(fields[i-1].name, "@"):
			panic(fail(6852, "Attribute-centric column '%s' must not come after a non-attribute-centric sibling in XML hierarchy in "+
				"FOR XML PATH.", f.name))
		}
	}
}

// xmlRows spells the rows of FOR XML PATH. Values named data() that follow one another have a space between them.
func xmlRows(fields []field, rows []row, element string) string {
	var all strings.Builder
	afterData := false
	for _, r := range rows {
		attributes, content := "", ""
		afterData = afterData && element == ""
		for i, f := range fields {
			if !r[i].Valid {
				continue
			}
			plain := plainText(f.typ, r[i])
			text := choose(f.typ.Kind == value.XML, plain, xmlText.Replace(plain))
			switch name, attribute := strings.CutPrefix(f.name, "@"); {
			case attribute:
				attributes += " " + name + `="` + xmlAttribute.Replace(plain) + `"`
			case isXMLText(name):
				content += choose(afterData && name == "data()", " ", "") + text
			default:
				content += "<" + name + ">" + text + "</" + name + ">"
			}
			afterData = f.name == "data()"
		}
		all.WriteString(xmlElement(element, attributes, content))
	}
	return all.String()
}

func xmlElement(name, attributes, content string) string {
	switch {
	case name == "":
		return content
	case content == "":
		return "<" + name + attributes + "/>"
	}
	return "<" + name + attributes + ">" + content + "</" + name + ">"
}

var illegalInXML = regexp.MustCompile(`&#x(0[0-8BCEF]|1[0-9A-F]);`)

func (sc *scope) forXML(q *tsql.Query, input query) query {
	f := q.For
	checkXMLColumns(input.fields, f.Element)
	result := field{typ: choose(f.Typed, value.Of(value.XML), sc.session.db.collated(textType))}
	return serialized(q, input, result, "XML_F52E2B61-18A1-11d1-B105-00805F49916B", func(rows []row) string {
		text := xmlRows(input.fields, rows, f.Element)
		if f.Typed && illegalInXML.MatchString(text) {
			panic(fail(6841, "FOR XML could not serialize the data because it contains a character which is not allowed in XML."))
		}
		if f.Root != nil {
			return xmlElement(*f.Root, "", text)
		}
		return text
	})
}

// firstTextPaths are the usual spellings of the XQuery for a fragment's first text.
var firstTextPaths = []string{"text()[1]", "./text()[1]", "(text())[1]", "(./text())[1]"}

// xmlMethod compiles value(), with the paths that turn the result of FOR XML back into text.
func (sc *scope) xmlMethod(e *tsql.Expr, of expr) expr {
	if e.Text != "value()" {
		panic(unsupported("the method %s of xml", e.Text))
	}
	checkArity("value", e.Args[1:], 2, 2)
	for i, arg := range e.Args[1:] {
		if arg.Op != tsql.Literal || !arg.Type.Kind.IsString() {
			panic(fail(8172, "The argument %d of the XML data type method \"value\" must be a string literal.", i+1))
		}
	}
	path := e.Args[1].Value.S
	first := slices.Contains(firstTextPaths, path)
	if !first && path != "." && path != ".[1]" {
		panic(unsupported("the XQuery %s", path))
	}
	t := sc.session.db.collated(tsql.ParseColumns("c " + e.Args[2].Value.S)[0].Type)
	convert := value.Cast(textType, t, value.NoStyle)
	return strict(t, []expr{of}, func(v row) value.Value {
		if first && strings.Contains(v[0].S, "<") {
			panic(unsupported("the XQuery %s over elements", path))
		}
		var text strings.Builder
		decoder := xml.NewDecoder(strings.NewReader(v[0].S))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if characters, ok := token.(xml.CharData); ok {
				text.Write(characters)
			}
		}
		return convert(value.Value{S: text.String(), Valid: !first || text.Len() > 0})
	})
}
