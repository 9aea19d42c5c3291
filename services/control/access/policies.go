package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
)

const (
	// allPolicies is the key of the single record that holds every policy, so that a request needs only one read.
	allPolicies = "all"
	maxPolicies = 100
)

// Policies are the stored data access policies.
type Policies struct {
	table   store.Table[[]policy.Policy]
	checker *policy.Service
}

// A SavedPolicy is a policy that has just been saved.
type SavedPolicy struct {
	policy.Policy
	Issues []model.Issue `json:"issues" doc:"Warnings of patterns that match nothing."`
}

func policiesIn(bucket *broker.Bucket) store.Table[[]policy.Policy] {
	return store.NewTable[[]policy.Policy](bucket, "policies")
}

// OpenPolicies returns a function that finds the columns which any policy hides or masks in a pipeline. It serves background
// work, which has no caller and may run in a process that has no Directory.
func OpenPolicies(ctx context.Context, bus *streams.Bus) (supervise.Policies, error) {
	bucket, err := openAccessBucket(ctx, bus)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *model.Pipeline) (drift.HiddenColumns, error) {
		policies, _, err := policiesIn(bucket).GetOrZero(ctx, allPolicies)
		if err != nil {
			return nil, err
		}
		return policy.HiddenColumnsIn(p, *policies), nil
	}, nil
}

// List gives the data access policies in order of name.
func (s *Policies) List(ctx context.Context) ([]policy.Policy, error) {
	policies, _, err := s.table.GetOrZero(ctx, allPolicies)
	if err != nil {
		return nil, err
	}
	return append([]policy.Policy{}, *policies...), nil
}

// Save replaces the policy that ref names by id or name. Without ref, it adds one.
func (s *Policies) Save(ctx context.Context, ref string, saving policy.Policy) (SavedPolicy, error) {
	saving, err := s.checker.Check(ctx, saving)
	if err != nil {
		return SavedPolicy{}, err
	}
	_, err = s.table.Upsert(ctx, allPolicies, func(policies *[]policy.Policy) error {
		saving.PolicyID = store.NewID()
		if ref != "" {
			replaced, err := takePolicy(policies, ref)
			if err != nil {
				return err
			}
			saving.PolicyID = replaced.PolicyID
		}
		at, taken := slices.BinarySearchFunc(*policies, saving.Name, func(p policy.Policy, name string) int { return cmp.Compare(p.Name, name) })
		switch {
		case taken:
			return api.Refuse(model.AlreadyExists.Issue("there is a policy %q already", saving.Name))
		case len(*policies) >= maxPolicies:
			return api.Refuse(model.LimitExceeded.Issue("there are %d policies, which is the limit", maxPolicies).WithHint("Join some of them."))
		}
		*policies = slices.Insert(*policies, at, saving)
		return nil
	})
	if err != nil {
		return SavedPolicy{}, err
	}
	return SavedPolicy{Policy: saving, Issues: s.checker.Review(ctx, saving)}, nil
}

// Delete removes a policy by id or name.
func (s *Policies) Delete(ctx context.Context, ref string) (deleted policy.Policy, err error) {
	_, err = s.table.Upsert(ctx, allPolicies, func(policies *[]policy.Policy) (err error) {
		deleted, err = takePolicy(policies, ref)
		return err
	})
	return deleted, err
}

func takePolicy(policies *[]policy.Policy, ref string) (policy.Policy, error) {
	i := slices.IndexFunc(*policies, func(p policy.Policy) bool { return p.PolicyID == ref })
	if i < 0 {
		i = slices.IndexFunc(*policies, func(p policy.Policy) bool { return p.Name == ref })
	}
	if i < 0 {
		return policy.Policy{}, api.Refuse(model.NotFound.Issue("there is no policy %.130q", ref).WithHint("GET /policies lists them."))
	}
	taken := (*policies)[i]
	*policies = slices.Delete(*policies, i, i+1)
	return taken, nil
}
