package deriver

import (
	"errors"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	// manyRoots is the number of roots above which a link may be set aside.
	manyRoots = 100
	// usualRoots is how many roots for each link are taken without a closer look, in addition to one batch.
	usualRoots = 4
	// linksTogether is the most links that are first followed as a whole. Among more, a fan-out could go unnoticed.
	linksTogether = 1_000
	// linksPerDivision is the most links that one search for fan-outs covers. It bounds the roots that are held in memory.
	linksPerDivision = 5_000
	partsPerDivision = 4
	// maxDivisions bounds the queries of one such search. Past it, a part with many roots is set aside as a whole.
	maxDivisions = 32
	// fewLinks is the number of links above which it pays to try some of them alone.
	fewLinks = 16
)

// A separator follows the links of one route, and picks out those that lead to many roots. A route's query does not say which link
// led to a root. So where some links have too many roots together, it divides them and follows the parts.
type separator struct {
	// follow calls page with the roots of some links, and ends with page's error.
	follow func(links []string, page func([]model.Key) error) error
	// batch is the number of roots that a window may always have.
	batch int
	// ordinary is called with the roots of the links that stay in the window.
	ordinary func([]model.Key) error
	// fanOut is called with each of the other links, and a rough number of its roots.
	fanOut func(link string, roots int)

	divisions int
}

// A probe is what following some links has shown.
type probe struct {
	links []string
	count int
	// over is set if the roots were too many. Following then stopped early, so count may be too low and roots is empty.
	over  bool
	roots []model.Key
}

var errTooMany = errors.New("the links lead to too many roots")

func (s *separator) separate(links []string) error {
	for chunk := range slices.Chunk(links, linksPerDivision) {
		s.divisions = 0
		if err := s.separateChunk(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (s *separator) separateChunk(links []string) error {
	if len(links) > linksTogether {
		return s.divide(links)
	}
	whole, err := s.probe(links, max(s.batch+usualRoots*len(links), manyRoots))
	switch {
	case err != nil:
		return err
	case !whole.over || len(links) == 1:
		return s.settle(whole)
	}
	return s.divide(links)
}

// probe follows links until they have led to more than most roots.
func (s *separator) probe(links []string, most int) (probe, error) {
	p := probe{links: links}
	err := s.follow(links, func(keys []model.Key) error {
		p.count += len(keys)
		if p.count > most {
			return errTooMany
		}
		p.roots = append(p.roots, keys...)
		return nil
	})
	if errors.Is(err, errTooMany) {
		return probe{links: links, count: p.count, over: true}, nil
	}
	return p, err
}

// divide follows the links in parts. It looks closer at a part that has many roots for each link, or far more than another part.
func (s *separator) divide(links []string) error {
	s.divisions++
	var parts []probe
	for part := range slices.Chunk(links, (len(links)+partsPerDivision-1)/partsPerDivision) {
		found, err := s.probe(part, manyRoots*len(part))
		if err != nil {
			return err
		}
		parts = append(parts, found)
	}
	if len(links) > fewLinks && !slices.ContainsFunc(parts, func(p probe) bool { return !p.over }) {
		if alike, err := s.setAsideIfAlike(links); err != nil || alike {
			return err
		}
	}
	least := slices.MinFunc(parts, func(a, b probe) int { return a.count - b.count }).count
	for _, part := range parts {
		suspect := part.over || part.count > 2*least+s.batch
		var err error
		if suspect && len(part.links) > 1 && s.divisions < maxDivisions {
			err = s.divide(part.links)
		} else {
			err = s.settle(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setAsideIfAlike sets all the links aside if a few of them each lead to many roots, as after an update of a whole lookup table.
// That saves dividing them down to single links.
func (s *separator) setAsideIfAlike(links []string) (bool, error) {
	var counts []int
	for i := 1; i < partsPerDivision; i++ {
		at := i * len(links) / partsPerDivision
		single, err := s.probe(links[at:at+1], manyRoots)
		if err != nil || !single.over {
			return false, err
		}
		counts = append(counts, single.count)
	}
	return true, s.settle(probe{links: links, count: slices.Min(counts) * len(links), over: true})
}

// settle passes a part on as it is.
func (s *separator) settle(part probe) error {
	if !part.over {
		return s.ordinary(part.roots)
	}
	for _, link := range part.links {
		s.fanOut(link, part.count/len(part.links))
	}
	return nil
}
