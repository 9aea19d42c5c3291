// Package assemble reads a model from its source: from changed rows to root
// keys, and from root keys to documents. The services, preview and verify all
// use it, so they cannot disagree.
package assemble

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

const (
	// batchBytes is the size at which the read of several roots is abandoned, and repeated in two halves.
	batchBytes = 16 << 20
	// fanOutPage is how many root keys one query of a route returns. Each query sorts the whole result again, so the pages
	// are large.
	fanOutPage = 50_000
	// linksAtOnce is how many links one query of a route starts from.
	linksAtOnce = 5_000
)

// An Assembler reads one entity. It keeps no state, and no connection between calls.
type Assembler struct {
	Source  source.Reader
	Layout  *document.Layout
	Options model.Options
	// AnyReplica lets a read-only replica serve the reads. It must not be set for an entity that follows changes.
	AnyReplica bool
	// Reads lists the tables to check after each read, in case row-level security has filtered their rows or masking has changed
	// their values.
	Reads []query.TableRead
	// Settings are the session settings that the entity's run records.
	Settings string
	// Confirm, if set, is called after each transaction of Build. If it fails, that transaction's rows are not used.
	Confirm func(context.Context) error
}

func (a *Assembler) readOptions() source.ReadOptions {
	o := source.OptionsOf(a.Options)
	o.AnyReplica, o.Reads, o.Settings = a.AnyReplica, a.Reads, a.Settings
	return o
}

// Keys returns up to limit root keys that are greater than the key after, in the database's order. Pass the empty key to start at
// the beginning.
func (a *Assembler) Keys(ctx context.Context, after model.Key, limit int) ([]model.Key, error) {
	var keys []model.Key
	for size := (partSize{most: limit}); len(keys) < limit; {
		asked := min(size.most, limit-len(keys))
		part, err := a.Source.Keys(ctx, a.readOptions(), a.Layout.Root.Level, after, asked)
		if size.retry(asked, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, part...)
		if len(part) < asked {
			break
		}
		after = part[len(part)-1]
	}
	return keys, nil
}

// NullKeys counts the root rows that have NULL in their key. They get no document.
func (a *Assembler) NullKeys(ctx context.Context) (int64, error) {
	return a.Source.NullKeys(ctx, a.readOptions(), a.Layout.Root.Level)
}

// UnreadableKeys counts the root rows whose key cannot be converted to UTF-8. They get no document.
func (a *Assembler) UnreadableKeys(ctx context.Context) (int64, error) {
	return a.Source.UnreadableKeys(ctx, a.readOptions(), a.Layout.Root.Level)
}

var errBatchTooLarge = errors.New("the batch is too large to hold")

// Build reads the document of every key, and calls each with the key's index and the result, in order. All levels of a
// document are read in one transaction, usually with one statement a level. The transaction has ended when each is called. The
// empty key is treated as a missing root.
func (a *Assembler) Build(ctx context.Context, keys []model.Key, each func(int, document.Built) error) error {
	allowed := partSize{most: len(keys)}
	for done, size := 0, len(keys); done < len(keys); {
		size = min(size, allowed.most)
		asked := keys[done:min(done+size, len(keys))]
		batch := slices.DeleteFunc(slices.Clone(asked), func(key model.Key) bool { return key == "" })
		var rows *document.Rows
		err := a.Source.Read(ctx, a.readOptions(), func(tx source.Tx) error {
			rows = a.Layout.NewRows(batch, a.Options)
			return fill(ctx, tx, rows, rows)
		})
		if allowed.retry(len(asked), err) {
			continue
		}
		if a.Confirm != nil && (err == nil || model.HasCode(err, model.SourceShapeChanged)) {
			err = cmp.Or(a.Confirm(ctx), err)
		}
		switch unreadable := model.HasCode(err, model.ValueNotUTF8); {
		case errors.Is(err, errBatchTooLarge), unreadable && len(asked) > 1:
			size = (len(asked) + 1) / 2
			continue
		case unreadable:
			if err := each(done, document.Built{Key: asked[0], Problem: new(model.IssueOf(err, model.ValueNotUTF8))}); err != nil {
				return err
			}
			done++
			continue
		case err != nil:
			return err
		}
		if rows.Size() < batchBytes/4 { // grow again, so that one large root does not slow all the rest
			size = min(2*size, len(keys))
		}
		next := 0
		for _, key := range asked {
			var built document.Built
			if key != "" {
				built = a.Layout.Build(rows, next)
				next++
			}
			if err := each(done, built); err != nil {
				return err
			}
			done++
		}
		a.Layout.Recycle(rows)
	}
	return nil
}

// fill reads the rows of a level, and then the rows of its child levels.
func fill(ctx context.Context, tx source.Tx, root, level *document.Rows) error {
	if len(level.Keys) == 0 {
		return nil
	}
	add := func(index int, values [][]byte) error {
		level.Add(index, values)
		if len(root.Keys) > 1 && root.Size() > batchBytes {
			return errBatchTooLarge
		}
		return nil
	}
	var err error
	if level.Shape.RowsPerKey() > 0 {
		err = readFirst(ctx, tx, level, add)
	} else {
		err = tx.Rows(ctx, level.Shape.Level, level.Keys, add)
	}
	for _, child := range level.Children {
		if err == nil {
			err = fill(ctx, tx, root, child)
		}
	}
	return err
}

// readFirst reads a level that has a limit. It asks for more rows of the keys whose rows were used up by exact duplicates.
func readFirst(ctx context.Context, tx source.Tx, level *document.Rows, add func(int, [][]byte) error) error {
	const growth = 8
	pending := make([]int, len(level.Keys))
	for i := range pending {
		pending[i] = i
	}
	for rows := level.Shape.RowsPerKey(); len(pending) > 0; rows *= growth {
		keys := lists.Map(pending, func(i int) model.Key { return level.Keys[i] })
		err := tx.FirstRows(ctx, level.Shape.Level, keys, rows, func(i int, values [][]byte) error { return add(pending[i], values) })
		if err != nil {
			return err
		}
		pending = level.ForgetCutShort(pending, rows)
	}
	return nil
}

// A Ref is a root key together with the document id that is expected for it.
type Ref struct {
	Key model.Key
	ID  string
}

// Find looks up the refs in the source. For each it returns the key of the root that renders the ref's id, spelled as
// in the row, or the empty key if there is no such root.
func (a *Assembler) Find(ctx context.Context, refs []Ref) ([]model.Key, error) {
	var keys []model.Key
	var asked []int
	for i, ref := range refs {
		if ref.Key != "" {
			keys = append(keys, ref.Key)
			asked = append(asked, i)
		}
	}
	found := make([]model.Key, len(refs))
	if len(keys) == 0 {
		return found, nil
	}
	level := *a.Layout.Root.Level
	level.Columns, level.Children = nil, nil
	for _, match := range level.Match {
		level.Columns = append(level.Columns, match.Column)
	}
	err := inParts(keys, func(start int, part []model.Key) error {
		return a.Source.Read(ctx, a.readOptions(), func(tx source.Tx) error {
			return tx.Rows(ctx, &level, part, func(index int, values [][]byte) error {
				ref := asked[start+index]
				if key, ok := model.NewKey(values...); ok && a.Layout.Renders(key, refs[ref].ID) {
					found[ref] = key
				}
				return nil
			})
		})
	})
	return found, err
}

// Roots calls page with the root keys that a route leads to from the links.
// A key may come more than once. No connection is held while page runs.
// If the error wraps source.ErrSearchFailed, the links may lead to any root.
func (a *Assembler) Roots(ctx context.Context, route *query.Route, links []model.Key, page func([]model.Key) error) error {
	for chunk := range slices.Chunk(links, linksAtOnce) {
		if route.Direct {
			if err := page(chunk); err != nil {
				return err
			}
		}
		if len(route.Hops) == 0 {
			continue
		}
		next := func(links []model.Key, after model.Key, limit int) ([]model.Key, error) {
			return a.Source.Follow(ctx, a.readOptions(), route, links, after, limit)
		}
		if err := eachPage(chunk, next, page); err != nil {
			return err
		}
	}
	if len(route.Searches) == 0 {
		return nil
	}
	return a.search(ctx, route.Searches, links, page)
}

// A pageReader returns up to limit of the root keys that the links lead to, beginning behind the key after.
type pageReader func(links []model.Key, after model.Key, limit int) ([]model.Key, error)

// eachPage calls page with each page of root keys that next returns for the links, until one is not full. After an interruption
// it starts from fewer links, and from a single link it asks for smaller pages.
func eachPage(links []model.Key, next pageReader, page func([]model.Key) error) error {
	return inParts(links, func(_ int, part []model.Key) error {
		size := partSize{most: fanOutPage}
		for after := model.Key(""); ; {
			keys, err := next(part, after, size.most)
			if len(part) == 1 && size.most > 1 && size.retry(size.most, err) {
				continue
			}
			if err != nil || len(keys) == 0 {
				return err
			}
			after = keys[len(keys)-1]
			if err := page(keys); err != nil || len(keys) < size.most {
				return err
			}
		}
	})
}

// Linked is like Roots, for a route and links in the form that a window carries them.
func (a *Assembler) Linked(ctx context.Context, routeJSON string, links []string, page func([]model.Key) error) error {
	if len(links) == 0 {
		return nil
	}
	var route query.Route
	if err := json.Unmarshal([]byte(routeJSON), &route); err != nil {
		return fmt.Errorf("read a window's route: %w", err)
	}
	keys := make([]model.Key, len(links))
	for i, link := range links {
		keys[i] = model.Key(link)
	}
	return a.Roots(ctx, &route, keys, page)
}
