package document_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

func sketch(n document.Node) string {
	if n.Item != nil {
		return "[" + sketch(*n.Item) + "]"
	}
	if n.Members == nil {
		return string(n.Type.Family)
	}
	var members []string
	for _, member := range n.Members {
		members = append(members, member.Name+":"+sketch(member))
	}
	return "{" + strings.Join(members, " ") + "}"
}

func TestTheOutlineHasTheTypesOfEveryLevel(t *testing.T) {
	for want, entity := range map[string]model.Entity{
		"{id:integer total:decimal note:text lines:[{id:integer no:integer sku:text tags:[{sku:text tag:text}]}] " +
			"shipment:{id:integer by:text}}": orders(),
		"{id:integer lines:[integer]}": only("lines", orders(model.Level{Name: "lines", Value: "no"})),
		"{id:integer lines:[text]}":    only("lines", orders(model.Level{Name: "lines", Value: "no", Fields: fields{"no": {Type: "string"}}})),
		"{id:integer shipment:text}":   only("shipment", orders(model.Level{Name: "shipment", Value: "by"})),
		"{id:text sum:{net:decimal} open:boolean}": nesting(orders(),
			fields{"id": {Type: "string"}, "total": {Name: "sum.net"}, "note": drop, "lines": drop, "shipment": drop},
			model.StaticField{Name: "open", Value: []byte("true")}),
	} {
		if got := sketch(document.NewLayout(&entity, ordersPlan(), inDocuments).Outline()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
