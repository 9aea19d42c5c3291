package assemble

import (
	"errors"

	"github.com/rootstream/rootstream/services/internal/source"
)

// A source may interrupt a read that keeps the application waiting. The work is then done in smaller parts, so that it gets through
// if a read of one key does.

const (
	// partsPerRetry is the number of parts into which an interrupted read is divided. It is more than two, since each interruption
	// has made the application wait.
	partsPerRetry = 4
	// smallestAttempts is how often a read that cannot be divided is interrupted before it fails.
	smallestAttempts = 3
)

// A partSize is the most keys or links that the reads of one call take.
type partSize struct {
	most int
	// failures counts the interruptions in a row of reads that could not be divided.
	failures int
}

// retry takes the outcome of a read of the given size, and reports whether to read again with the size that it leaves.
func (p *partSize) retry(size int, err error) bool {
	if !errors.Is(err, source.ErrInterrupted) {
		p.failures = 0
		return false
	}
	p.most = (size + partsPerRetry - 1) / partsPerRetry
	if size == 1 {
		p.failures++
	}
	return p.failures < smallestAttempts
}

// inParts calls read with all the items, or with parts of them once it has been interrupted. start is the index of a part's first item.
// The items of an interrupted call come again.
func inParts[T any](items []T, read func(start int, part []T) error) error {
	size := partSize{most: len(items)}
	for done := 0; done < len(items); {
		part := items[done:min(done+size.most, len(items))]
		err := read(done, part)
		if size.retry(len(part), err) {
			continue
		}
		if err != nil {
			return err
		}
		done += len(part)
	}
	return nil
}
