package keeper

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// staleAfter is how long after a repository's last change its stale entries count as findings. Until then, their
// removal may be under way.
const staleAfter = 10 * time.Minute

// Inspect is the damage.Inspector of the catalogue. An incomplete catalogue is not damaged, since no list uses it.
func (k *Keeper) Inspect(ctx context.Context) ([]damage.Finding, error) {
	if !k.enabled() {
		return nil, nil
	}
	complete, err := catalogue.IsComplete(ctx, k.registry.Store)
	if !complete || err != nil {
		return nil, err
	}
	repositories, err := k.survey(ctx)
	if err != nil {
		return nil, err
	}
	return damage.InspectEach(ctx, repositories, k.inspect)
}

func (k *Keeper) inspect(ctx context.Context, r repository) (findings []damage.Finding, _ error) {
	state, err := k.read(ctx, r.id)
	if err != nil || state == nil { // The repository's own inspection reports why it is unreadable.
		return nil, err
	}
	found, err := k.recheck(ctx, r, state)
	if err != nil || found.isEmpty() {
		return nil, err
	}
	// A change since the first read may have removed entries on purpose.
	members := catalogue.Members(r.id, state.Manifest)
	now, err := k.read(ctx, r.id)
	if err != nil || now == nil || !slices.Equal(members, catalogue.Members(r.id, now.Manifest)) {
		return nil, err
	}
	for _, member := range found.missing {
		key := member.Prefix() + "*"
		findings = append(findings, damage.Finding{
			Key:     key,
			Problem: fmt.Sprintf("the catalogue lacks %s, so lists may leave out %s", key, state.Name),
			Fix:     k.fix("Store the empty key "+key+" again", difference{missing: []catalogue.Member{member}, seq: found.seq}),
		})
	}
	for _, e := range found.stale {
		// A second entry of a set that the repository is in costs a list nothing.
		if !slices.Contains(members, e.Member) && time.Since(state.Time.UTC()) > staleAfter {
			findings = append(findings, damage.Finding{
				Key:     e.Key(),
				Problem: fmt.Sprintf("the catalogue still has %s, which is out of date and slows lists down", e.Key()),
				Fix:     k.fix("Delete the empty key "+e.Key(), difference{stale: []catalogue.Entry{e}}),
			})
		}
	}
	return findings, nil
}

func (k *Keeper) fix(description string, d difference) *damage.Fix {
	return &damage.Fix{Description: description, Apply: func(ctx context.Context) error {
		if err := k.mend(ctx, d); err != nil {
			return err
		}
		return k.registry.Store.Flush(ctx)
	}}
}
