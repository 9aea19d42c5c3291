package assemble

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// These limits end a circle of searches that keeps finding new rows, such as one that counts its depth in data with a cycle.
// They also bound the memory that the rows take.
const (
	maxStageRounds = 10_000
	maxStageBytes  = 64 << 20
	// bytesPerStageRow is about what it takes to remember a row, apart from its text.
	bytesPerStageRow = 48
)

// linkBytesAtOnce bounds the size of the links that one query starts from. The links of a search may be long texts.
const linkBytesAtOnce = 4 << 20

// search calls page with the root keys that a route's searches find from the links. It completes the stages first, so that the
// roots of a deep hierarchy take one query and not one for each level.
func (a *Assembler) search(ctx context.Context, searches []query.Search, links []model.Key, page func([]model.Key) error) error {
	reached, err := a.completeStages(ctx, searches, links)
	if err != nil {
		return err
	}
	for i := range searches {
		search := &searches[i]
		if search.To != query.StageRoots {
			continue
		}
		for chunk := range chunksOf(reached[search.From]) {
			next := func(links []model.Key, after model.Key, limit int) ([]model.Key, error) {
				return a.Source.SearchRoots(ctx, a.readOptions(), search, links, after, limit)
			}
			if err := eachPage(chunk, next, page); err != nil {
				return err
			}
		}
	}
	return nil
}

// A stageRow is a row that has reached a stage.
type stageRow struct {
	stage int
	row   model.Key
}

// completeStages repeats the searches that lead to stages other than the roots, until they find no new row. It returns the rows
// of each stage.
func (a *Assembler) completeStages(ctx context.Context, searches []query.Search, links []model.Key) (map[int][]model.Key, error) {
	reached := map[int][]model.Key{query.StageLinks: slices.Clip(links)}
	// searched counts, for each search, the rows of its From stage that it has been run on.
	searched := make([]int, len(searches))
	seen := map[stageRow]struct{}{}
	size := 0
	for range maxStageRounds {
		known := len(seen)
		for i := range searches {
			search := &searches[i]
			if search.To == query.StageRoots {
				continue
			}
			found := func(row model.Key) error {
				if _, again := seen[stageRow{search.To, row}]; again {
					return nil
				}
				seen[stageRow{search.To, row}] = struct{}{}
				reached[search.To] = append(reached[search.To], row)
				if size += len(row) + bytesPerStageRow; size > maxStageBytes {
					return fmt.Errorf("%w: a recursive query leads to more than %d rows", source.ErrSearchFailed, len(seen)-1)
				}
				return nil
			}
			fresh := reached[search.From][searched[i]:]
			searched[i] += len(fresh)
			for chunk := range chunksOf(fresh) {
				err := inParts(chunk, func(_ int, part []model.Key) error {
					return a.Source.SearchStage(ctx, a.readOptions(), search, part, found)
				})
				if err != nil {
					return nil, err
				}
			}
		}
		if len(seen) == known {
			return reached, nil
		}
	}
	return nil, fmt.Errorf("%w: a recursive query goes on for more than %d steps", source.ErrSearchFailed, maxStageRounds)
}

// chunksOf divides links into the parts that one query starts from.
func chunksOf(links []model.Key) iter.Seq[[]model.Key] {
	return func(yield func([]model.Key) bool) {
		start, size := 0, 0
		for i, link := range links {
			size += len(link)
			if end := i + 1; end == len(links) || end-start == linksAtOnce || size >= linkBytesAtOnce {
				if !yield(links[start:end]) {
					return
				}
				start, size = end, 0
			}
		}
	}
}
