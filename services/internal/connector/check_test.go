package connector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target/memory"
)

func TestMistakesInADescriptorAreFound(t *testing.T) {
	connection := func(s model.Setting) func(*model.TargetKind) {
		return func(k *model.TargetKind) { k.Connection = append(slices.Clone(k.Connection), s) }
	}
	for want, spoil := range map[string]func(*model.TargetKind){
		"":                             func(*model.TargetKind) {},
		"cannot hold":                  func(k *model.TargetKind) { k.Holds = "" },
		"dialect \"\" is unknown":      func(k *model.TargetKind) { k.Holds = model.Rows },
		"where the documents are":      func(k *model.TargetKind) { k.Destination = model.Settings{model.KeyMappingSetting} },
		"caFile must have Secret":      connection(model.Setting{Name: "caFile", Type: model.PathSetting, Secret: true}),
		"url must have Secret":         connection(model.Setting{Name: "url", Type: model.TextSetting}),
		"no Address function":          connection(connector.DriverURL("")),
		"pin must be a text":           connection(model.Setting{Name: "pin", Type: model.NumberSetting, Secret: true}),
		"part of a fingerprint":        connection(model.Setting{Name: "key", Type: model.TextSetting, Secret: true, Moves: true}),
		"is required, and has no hint": connection(model.Setting{Name: "region", Type: model.TextSetting, Required: true}),
	} {
		kind := *memory.Connector.TargetKind
		spoil(&kind)
		registry := connector.Registry{Targets: []connector.Target{{TargetKind: &kind, Default: true}}}
		err := registry.Check()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASourceHasNoDefaultDialect(t *testing.T) {
	registry := connector.Registry{Sources: []connector.Source{{SourceKind: &model.SourceKind{Type: "oracle"}}}}
	if err := registry.Check(); err == nil || !strings.Contains(err.Error(), "the source oracle has the unknown dialect") {
		t.Errorf("got %v", err)
	}
}

func TestASourceNeedsAnAddressFunction(t *testing.T) {
	registry := connector.Registry{Sources: []connector.Source{{SourceKind: &model.SourceKind{Type: "oracle"}}}}
	if err := registry.Check(); err == nil || !strings.Contains(err.Error(), "the source oracle has no Address function") {
		t.Errorf("got %v", err)
	}
}

func TestAStoredTypeThatTheProgramLacksIsRefused(t *testing.T) {
	var registry connector.Registry
	for _, err := range []error{registry.BindSource(&model.Source{Type: "new"}), registry.BindTarget(&model.Target{Type: "new"})} {
		if !model.HasCode(err, model.FormatTooNew) {
			t.Errorf("got %v", err)
		}
	}
}
