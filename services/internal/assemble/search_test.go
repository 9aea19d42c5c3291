package assemble_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A counter is a source in which each number leads to the next, up to the last.
type counter struct {
	source.Reader
	last, rootQueries int
}

func (c *counter) SearchStage(
	_ context.Context, _ source.ReadOptions, _ *query.Search, links []model.Key, found func(model.Key) error,
) error {
	n, err := strconv.Atoi(links[0].Values()[0].Text())
	if err != nil || n == c.last {
		return err
	}
	return found(model.Key(fmt.Sprintf("[%d]", n+1)))
}

func (c *counter) SearchRoots(
	_ context.Context, _ source.ReadOptions, _ *query.Search, links []model.Key, _ model.Key, _ int,
) ([]model.Key, error) {
	c.rootQueries++
	return links, nil
}

func (c *counter) countRoots(t *testing.T, searches []query.Search, links ...model.Key) (count int, err error) {
	reader := assemble.Assembler{Source: c}
	err = reader.Roots(t.Context(), &query.Route{Searches: searches}, links, func(page []model.Key) error {
		count += len(page)
		return nil
	})
	return count, err
}

var circle = []query.Search{{From: query.StageLinks, To: 1}, {From: 1, To: 1}, {From: 1, To: query.StageRoots}}

func TestADeepHierarchyTakesOneQueryForItsRoots(t *testing.T) {
	c := &counter{last: 500}
	if roots, err := c.countRoots(t, circle, "[0]"); roots != 500 || c.rootQueries != 1 || err != nil {
		t.Errorf("%d roots from %d queries, and %v", roots, c.rootQueries, err)
	}
}

func TestACircleThatNeverEndsFailsTheSearch(t *testing.T) {
	if _, err := (&counter{last: -1}).countRoots(t, circle, "[0]"); !errors.Is(err, source.ErrSearchFailed) {
		t.Errorf("got %v", err)
	}
}

func TestLongLinksAreSentInParts(t *testing.T) {
	c, long := &counter{}, model.Key(`["`+strings.Repeat("x", 3<<20)+`"]`)
	roots, err := c.countRoots(t, []query.Search{{To: query.StageRoots}}, long, long, long, long, "[1]")
	if roots != 5 || c.rootQueries != 3 || err != nil {
		t.Errorf("%d roots from %d queries, and %v", roots, c.rootQueries, err)
	}
}
