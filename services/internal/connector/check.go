package connector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Check reports every mistake in the connectors' descriptors. A server refuses to start if there is one.
func (r *Registry) Check() error {
	var mistakes []error
	for i, s := range r.Sources {
		if slices.Index(r.SourceTypes(), s.Type) != i {
			mistakes = append(mistakes, fmt.Errorf("the source %s is listed twice", s.Type))
		}
		if !query.Dialect(s.Dialect).Known() {
			mistakes = append(mistakes, fmt.Errorf("the source %s has the unknown dialect %q", s.Type, s.Dialect))
		}
		if s.Address == nil {
			mistakes = append(mistakes, fmt.Errorf("the source %s has no Address function", s.Type))
		}
	}
	for i, t := range r.Targets {
		if slices.Index(r.TargetTypes(), t.Type) != i {
			mistakes = append(mistakes, fmt.Errorf("the target %s is listed twice", t.Type))
		}
		if err := checkTarget(t.TargetKind); err != nil {
			mistakes = append(mistakes, fmt.Errorf("the target %s: %w", t.Type, err))
		}
	}
	if r.DefaultTarget().TargetKind == nil {
		mistakes = append(mistakes, errors.New("no target is the default"))
	}
	return errors.Join(mistakes...)
}

func checkTarget(kind *model.TargetKind) error {
	switch {
	case !kind.HoldsDocuments() && !kind.HoldsRows() && !kind.AppendOnly():
		return fmt.Errorf("it cannot hold %q", kind.Holds)
	case kind.HoldsRows() && !query.Dialect(kind.Dialect).Known():
		return fmt.Errorf("its dialect %q is unknown", kind.Dialect)
	case kind.HoldsRows() != kind.Destination.Has(model.TableSetting.Name):
		return errors.New("a target lists model.TableSetting exactly if it holds rows")
	case kind.HoldsDocuments() != kind.Destination.Has(model.KeyMappingSetting.Name):
		return errors.New("a target lists model.KeyMappingSetting exactly if it holds documents")
	case kind.HoldsDocuments() && !slices.ContainsFunc(kind.Destination, func(s model.Setting) bool { return s.Moves }):
		return errors.New("no setting of its destination says where the documents are")
	}
	own := kind.OwnConnection()
	for _, s := range kind.Connection {
		// These are the only fields of model.Target that are encrypted and never shown.
		secretField := s.Name == "url" || s.Name == "password"
		switch {
		case s.Type == model.ObjectSetting:
			return fmt.Errorf("%s is an object, which a connection cannot have", s.Name)
		case !s.IsText() && (s.Secret || !own.Has(s.Name)):
			return fmt.Errorf("%s must be a text", s.Name)
		case !own.Has(s.Name) && s.Secret != secretField:
			return fmt.Errorf("%s must have Secret: %t", s.Name, secretField)
		case s.Secret && s.Moves:
			return fmt.Errorf("%s is a secret, so it cannot be part of a fingerprint", s.Name)
		}
	}
	if kind.Connection.Has("url") && kind.Address == nil {
		return errors.New("it has a url, but no Address function")
	}
	if i := slices.IndexFunc(kind.Destination, func(s model.Setting) bool { return s.Secret }); i >= 0 {
		return fmt.Errorf("%s is a secret, which a destination cannot have", kind.Destination[i].Name)
	}
	for _, s := range slices.Concat(kind.Connection, kind.Destination) {
		if s.Required && s.Hint == "" {
			return fmt.Errorf("%s is required, and has no hint", s.Name)
		}
		if s.Default != "" && !s.IsText() {
			return fmt.Errorf("%s has a default, which only a text can have", s.Name)
		}
	}
	return nil
}
