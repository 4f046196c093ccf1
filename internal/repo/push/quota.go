package push

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
)

// These are about what a push stores besides its objects: the index of its pack, and a manifest.
const (
	fixedOverhead     = 2 << 10
	overheadPerObject = 32
	overheadPerPack   = 144
)

// checkQuotas claims room for the objects that a push adds. If there is none, it refuses every command but the
// deletions, and drops the objects so that those do not bring them in. A push that adds no object needs no room.
func (p *push) checkQuotas(ctx context.Context, checked *plan) (err error) {
	if p.claim != nil || !slices.Contains(checked.refusals, nil) {
		return nil // A push that starts over keeps its claim.
	}
	if p.request.DryRun {
		err = p.pusher.Usage.Check(ctx, p.name.String(), checked.growth())
	} else {
		p.claim, err = p.pusher.Usage.Claim(ctx, p.name.String(), checked.growth())
	}
	if !fault.Is(err, fault.OverQuota) {
		return err
	}
	if p.request.ReadsAllOf != nil {
		err = usage.ShowOwnerTotal(err, p.request.ReadsAllOf)
	}
	for i, command := range checked.commands {
		if checked.refusals[i] == nil && (command.New != object.None || checked.isLanding(i)) {
			checked.refusals[i] = err
		}
	}
	checked.pack = pack.Pack{}
	checked.landed = nil
	p.checked.stored = nil
	return nil
}

// growth returns about how many bytes publishing the plan would store, or zero if it would store no object.
func (p *plan) growth() int64 {
	if p.isLanding(0) && p.landed != nil && !p.landed.Moves() {
		return 0 // A repeat publishes nothing, and must get the answer that the first request got.
	}
	var size, objects int64
	if p.pack.Index != nil {
		size = p.pack.Size
		objects = int64(p.pack.Index.Len())
	}
	if p.landed != nil {
		size += p.landed.Size()
		objects += int64(len(p.landed.Objects))
	}
	if objects == 0 {
		return 0
	}
	manifest := int64(len(p.base.Packs)*overheadPerPack + len(p.base.Recent) + len(p.base.RecentAnnotations) + len(p.commands)*commandSize)
	return size + objects*overheadPerObject + manifest + fixedOverhead
}

// releaseClaim is called when the push has ended. Even one that failed may have stored its pack.
func (p *push) releaseClaim() {
	if p.repo == nil {
		p.claim.Withdraw()
	} else {
		p.claim.Release(p.repo.ID)
	}
	p.claim = nil
}
