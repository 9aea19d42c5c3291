package deriver

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
)

func TestSeparatingFanOuts(t *testing.T) {
	for _, c := range []struct {
		name string
		// Each of the links leads to usual roots, except those in hot.
		links, usual int
		hot          map[int]int
		allAside     bool
		mostQueries  int
	}{
		{name: "an ordinary window", links: 200, usual: 10, mostQueries: 1},
		{name: "one batch of roots", links: 1, usual: 2_000, mostQueries: 1},
		{name: "one hot row", links: 1, hot: map[int]int{0: 100_000}, mostQueries: 1},
		{name: "a hot row among a few", links: 4, usual: 10, hot: map[int]int{2: 100_000}, mostQueries: 5},
		{name: "a hot row among thousands", links: 5_000, usual: 1, hot: map[int]int{3_333: 5_000}, mostQueries: 28},
		{name: "four hot rows", links: 2_000, usual: 1, hot: map[int]int{1: 6e4, 501: 6e4, 1001: 6e4, 1501: 6e4}, mostQueries: 90},
		{name: "every row of a large table", links: 20_000, usual: 10, mostQueries: 16},
		{name: "every row of a lookup table", links: 300, usual: 500, allAside: true, mostQueries: 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			links, wantRoots, wantAside := make([]string, c.links), 0, slices.Sorted(maps.Keys(c.hot))
			for i := range links {
				links[i] = strconv.Itoa(i)
				if c.allAside {
					wantAside = append(wantAside, i)
				} else if c.hot[i] == 0 {
					wantRoots += c.usual
				}
			}
			var queries, roots int
			var aside []int
			s := separator{batch: 2_000}
			s.follow = func(links []string, page func([]model.Key) error) error {
				queries++
				count := 0
				for _, link := range links {
					i, _ := strconv.Atoi(link)
					count += max(c.hot[i], c.usual)
				}
				return page(make([]model.Key, count))
			}
			s.ordinary = func(keys []model.Key) error {
				roots += len(keys)
				return nil
			}
			s.fanOut = func(link string, _ int) {
				i, _ := strconv.Atoi(link)
				aside = append(aside, i)
			}
			if err := s.separate(links); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(aside, wantAside) || roots != wantRoots || queries > c.mostQueries {
				t.Errorf("%d queries kept %d roots of %d, and set aside %v", queries, roots, wantRoots, aside)
			}
		})
	}
}
