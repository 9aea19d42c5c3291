package sqltable

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A blindness is a set of differences that a type's equality ignores.
type blindness uint8

const (
	// ignoresPadding is about trailing spaces, or a binary value's trailing zeros.
	ignoresPadding blindness = 1 << iota
	ignoresCase
	ignoresAccents
	// ignoresForm is about the rest: width, kana, ligatures, characters of no weight.
	ignoresForm
)

func (t columnType) blindness() blindness {
	switch {
	case t.engine == query.TSQL && t.Family == model.Binary:
		return ignoresPadding
	case t.Family != model.Text && t.base != "citext":
		return 0
	case t.inexact:
		return ignoresPadding | ignoresCase | ignoresAccents | ignoresForm
	case t.base == "citext":
		return ignoresCase
	case t.engine == query.TSQL:
		return sqlServerBlindness(strings.ToUpper(t.Collation))
	case t.engine == query.SQLite && strings.EqualFold(t.Collation, "RTRIM"):
		return ignoresPadding
	}
	return 0
}

func sqlServerBlindness(collation string) blindness {
	if strings.Contains(collation, "_BIN") {
		return ignoresPadding
	}
	b := ignoresPadding | ignoresForm
	if !strings.Contains(collation, "_CS_") {
		b |= ignoresCase
	}
	if strings.Contains(collation, "_AI") {
		b |= ignoresAccents
	}
	return b
}

// confuses gives the differences between keys that count in the source and not
// in the column. Where there are none, a row that the column finds equal is the
// same root, and a write respells it. Otherwise it may be another root's.
func (b *binding) confuses() blindness {
	if b.from.Family != model.Text && b.from.Family != model.Other && b.from.Family != model.Dynamic && b.from.Family != model.Binary {
		return 0
	}
	if b.from.engine == b.to.engine && b.from.Collation != "" && b.from.Collation == b.to.Collation && b.to.base != "citext" {
		return 0
	}
	return b.to.blindness() &^ b.from.blindness()
}
