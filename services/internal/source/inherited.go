package source

import "context"

// A UseReporter is a Source that can tell whether somebody is reading a subscription.
type UseReporter interface {
	InUse(ctx context.Context, id string) (bool, error)
}

// ReleaseIdle frees what another deployment's readers and entities have subscribed to. It skips what is being read, and returns
// those ids. If the source cannot tell which are being read, it frees them all. Their entities then find a gap, and subscribe again.
func ReleaseIdle(ctx context.Context, src Source, ids []string) (inUse []string, err error) {
	for _, id := range ids {
		used := false
		if reporter, ok := src.(UseReporter); ok {
			used, err = reporter.InUse(ctx, id)
			if err != nil {
				return nil, err
			}
		}
		if used {
			inUse = append(inUse, id)
		} else if err := src.Release(ctx, id); err != nil {
			return nil, err
		}
	}
	return inUse, nil
}
