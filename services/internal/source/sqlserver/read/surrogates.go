package read

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
)

func notUnicode(what string) error {
	return model.ValueNotUTF8.Issue("%s has half of a surrogate pair, which UTF-8 cannot hold", what).Transient()
}

// Read implements source.Reader.
func (r *Reader) Read(ctx context.Context, o source.ReadOptions, fn func(source.Tx) error) error {
	return r.Reader.Read(ctx, o, func(tx source.Tx) error { return fn(unicodeTx{tx}) })
}

// A unicodeTx is a source.Tx whose reads fail if a text has a lone surrogate. The error comes after the rows have been delivered.
type unicodeTx struct{ source.Tx }

// A rowFunc takes a row of the key at an index.
type rowFunc = func(index int, values [][]byte) error

func (t unicodeTx) Rows(ctx context.Context, level *query.Level, keys []model.Key, row rowFunc) error {
	return t.checked(ctx, level, keys, row, func(row rowFunc) error { return t.Tx.Rows(ctx, level, keys, row) })
}

func (t unicodeTx) FirstRows(ctx context.Context, level *query.Level, keys []model.Key, rows int, row rowFunc) error {
	return t.checked(ctx, level, keys, row, func(row rowFunc) error { return t.Tx.FirstRows(ctx, level, keys, rows, row) })
}

// checked passes the rows that read gives on to row. It then reads the bytes of the texts in which a letter may have been replaced.
func (t unicodeTx) checked(ctx context.Context, level *query.Level, keys []model.Key, row rowFunc, read func(rowFunc) error) error {
	var doubtedKeys []model.Key
	var doubted []model.Column
	err := read(func(index int, values [][]byte) error {
		for i, value := range values {
			if datatype.HoldsText(level.Columns[i].Type) && datatype.HasReplacement(value) {
				doubtedKeys = lists.AppendNew(doubtedKeys, keys[index])
				doubted = lists.AppendNew(doubted, level.Columns[i])
			}
		}
		return row(index, values)
	})
	if err != nil || doubted == nil {
		return err
	}
	return t.Tx.Rows(ctx, levelOfBytes(level, doubted), doubtedKeys, func(_ int, values [][]byte) error {
		for i, value := range values {
			// NULL is not quoted.
			encoded, isText := bytes.CutPrefix(value, []byte(`"`))
			text, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSuffix(encoded, []byte(`"`)))
			if isText && (err != nil || datatype.HasLoneSurrogate(text)) {
				return notUnicode(fmt.Sprintf("a text in column %q", doubted[i].Name))
			}
		}
		return nil
	})
}

// levelOfBytes returns a level with the same rows, which selects the given columns as bytes.
func levelOfBytes(level *query.Level, columns []model.Column) *query.Level {
	of := &query.Level{Name: level.Name, With: level.With, Option: level.Option, Grouped: level.Grouped}
	var selected []string
	for i, match := range level.Match {
		label := fmt.Sprint("key", i)
		selected = append(selected, "l."+quote(match.Column.Name)+" AS "+label)
		match.Column.Name = label
		of.Match = append(of.Match, match)
	}
	for i, column := range columns {
		label := fmt.Sprint("bytes", i)
		selected = append(selected, datatype.AsBytes("l."+quote(column.Name), column.Type)+" AS "+label)
		of.Columns = append(of.Columns, model.Column{Name: label, Type: model.Type{Name: "varbinary(max)", Family: model.Binary}})
	}
	before, after := "SELECT "+strings.Join(selected, ", ")+" FROM (\n", "\n) AS l"
	of.SQL = before + level.SQL + after
	if level.Keyed != nil {
		pieces := slices.Clone(level.Keyed.SQL)
		pieces[0] = before + pieces[0]
		pieces[len(pieces)-1] += after
		of.Keyed = &query.Keyed{With: level.Keyed.With, SQL: pieces}
	}
	return of
}

// Keys implements source.Reader. It fails if a key has a lone surrogate. The driver replaces that with U+FFFD,
// so the key would find no row or the wrong row, and no page could continue after it.
func (r *Reader) Keys(ctx context.Context, o source.ReadOptions, root *query.Level, after model.Key, limit int) ([]model.Key, error) {
	keys, err := r.Reader.Keys(ctx, o, root, after, limit)
	var doubted []model.Key
	for _, key := range keys {
		if strings.Contains(string(key), string(utf8.RuneError)) {
			doubted = append(doubted, key)
		}
	}
	if err != nil || doubted == nil {
		return keys, err
	}
	byKey := *root
	byKey.Columns = lists.Map(root.Match, func(match query.Match) model.Column { return match.Column })
	found := map[model.Key]bool{}
	err = r.Read(ctx, o, func(tx source.Tx) error {
		return tx.Rows(ctx, &byKey, doubted, func(index int, _ [][]byte) error {
			found[doubted[index]] = true
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if len(found) < len(doubted) {
		return nil, notUnicode("a root key")
	}
	return keys, nil
}
