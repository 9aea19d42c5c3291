package mongodb

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	idField = "_id"

	maxDatabaseBytes = 63
	// maxNamespaceBytes limits the database's name, a dot and the collection's name together.
	maxNamespaceBytes = 255
)

// checkDatabaseName does not quote the name, which may be a part of a password that was not escaped.
func checkDatabaseName(name string) error {
	switch {
	case name == "":
		return model.ConnectionInvalid.Issue("the target's url names no database").
			WithHint("Put it after the hosts, as in %s. If the user is defined in admin, add ?authSource=admin.", exampleURL).Fatal()
	case len(name) > maxDatabaseBytes || strings.ContainsAny(name, "/\\. \"$\x00"):
		return model.ConnectionInvalid.Issue("the target's url names a database that MongoDB cannot have").
			WithHint(`Use at most %d bytes, with no space and none of /\."$.`, maxDatabaseBytes).Fatal()
	case slices.Contains([]string{"admin", "config", "local"}, strings.ToLower(name)):
		return model.ConnectionInvalid.Issue("the target's url names the database %s, which is MongoDB's own", name).
			WithHint("Name the database for the documents. If the user is defined in admin, add ?authSource=admin.").Fatal()
	}
	return nil
}

func checkCollectionName(database, name string) error {
	longest := maxNamespaceBytes - len(database) - len(".")
	switch {
	case name == "":
		return model.InvalidDefinition.Issue("the entity names no collection").
			WithHint("Set collection in the entity's target. It is created if it is absent.").Fatal()
	case len(name) > longest || strings.ContainsAny(name, "$\x00") || strings.HasPrefix(name, ".") ||
		strings.HasPrefix(name, "system.") || strings.Contains(name, ".system."):
		return model.InvalidDefinition.Issue("%.80q cannot be the name of a collection", name).
			WithHint(`Use at most %d bytes without "$" or ".system.", and begin with neither "." nor "system.".`, longest).Fatal()
	}
	return nil
}

// checkFieldNames lists the fields, at any level, whose names MongoDB refuses or cannot address in a query or an index.
func checkFieldNames(body document.Node) (issues []model.Issue) {
	const rename = "Give it another name, with a label in the SELECT or under fields."
	eachField(body, "", func(path string, field document.Node) {
		refuse := func(why, hint string) {
			issues = append(issues, model.UnsupportedByConnector.Issue("MongoDB cannot take the field %.130q: %s", path, why).WithHint("%s", hint))
		}
		switch name := field.Name; {
		case path == idField:
			refuse("that name holds the document's id, which comes from the key mapping", rename)
		case strings.HasPrefix(name, "$"):
			refuse(`a name that begins with "$" is read as an operator`, rename)
		case strings.Contains(name, "."):
			refuse("a name with a dot is read as a path", "Set options.nestLabels to make an object of it. Or rename it under fields.")
		case name == "" || strings.Contains(name, "\x00"):
			refuse("its name is empty or has a NUL character", rename)
		}
	})
	return issues
}

// eachField visits the fields inside a value, at every level. A field's path is the one that a query would use.
func eachField(value document.Node, prefix string, visit func(path string, field document.Node)) {
	for _, field := range itemOf(value).Members {
		visit(prefix+field.Name, field)
		eachField(field, prefix+field.Name+".", visit)
	}
}

// itemOf returns the items' node for a MANY level, and any other node unchanged.
func itemOf(value document.Node) document.Node {
	if value.Item != nil {
		return *value.Item
	}
	return value
}
