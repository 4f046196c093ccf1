package push

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
)

// maxSmallPack is the size of the largest pack that is stored with its batch. A larger pack is
// stored beforehand, so that the other pushes do not wait for it.
const maxSmallPack = 2 << 20

// commandSize is roughly what one command adds to a manifest.
const commandSize = 128

func (p *push) storeLargePack(ctx context.Context) error {
	if p.plan.pack.Size <= maxSmallPack || p.plan.stored != nil {
		return nil
	}
	base, err := p.repo.Latest(ctx)
	if err != nil {
		return err
	}
	uploads := p.pusher.Blobs.Batch(base.Repo, base.Epoch, p.pusher.Repos.Version())
	stored, err := uploads.Pack(p.plan.pack)
	if err != nil {
		return err
	}
	p.plan.stored = &stored
	return uploads.Store(ctx)
}

// publish queues the push for the publisher, and waits until its batch is decided.
func (p *push) publish(ctx context.Context) (verdicts []error, err error) {
	p.plan.submissions++
	size := int64(commandSize * len(p.request.Commands))
	if p.plan.stored == nil {
		size += p.plan.pack.Size
	}
	result, err := p.repo.Publish(ctx, publish.Change{Size: size, Apply: func(ctx context.Context, draft *publish.Draft) (err error) {
		verdicts, err = p.applyTo(ctx, draft)
		return err
	}})
	if err != nil {
		return nil, err
	}
	if p.plan.pack.Index != nil {
		p.pusher.Upkeep.ScheduleDueJobs(p.repo, result)
	}
	return verdicts, nil
}

// applyTo runs in the publisher, once for each draft that it tries.
func (p *push) applyTo(ctx context.Context, draft *publish.Draft) ([]error, error) {
	if err := p.checkAssumptions(draft); err != nil {
		return nil, err
	}
	refs, err := draft.Refs(ctx)
	if err != nil {
		return nil, err
	}
	verdicts, updates := p.plan.apply(refs)
	if len(updates) == 0 {
		return verdicts, nil
	}
	if draft.NotCreated() {
		draft.Name = p.name.String()
	}
	draft.Format = p.request.Format
	draft.AnyFormat = false
	transaction := manifest.Transaction{Action: manifest.Push, Actor: p.request.Actor, Options: p.request.Options, Updates: updates}
	switch {
	case p.plan.stored != nil:
		draft.AddPack(*p.plan.stored)
		transaction.Packs = []manifest.Digest{p.plan.stored.Data.Digest}
	case p.plan.pack.Index != nil:
		draft.AddSmallPack(p.plan.pack)
	}
	draft.Commit(transaction)
	return verdicts, nil
}

// checkAssumptions verifies what the push assumed about the repository before it was queued.
func (p *push) checkAssumptions(draft *publish.Draft) error {
	if !draft.NotCreated() {
		if err := p.checkTarget(&draft.Manifest); err != nil {
			return err
		}
	}
	switch {
	case p.request.Pack != nil && draft.Prunes != p.plan.base.Prunes:
		// Objects that the check found may have been dropped since.
		return startOver(checkRequest, "the repository keeps being repacked: push again")
	case p.plan.stored != nil && p.plan.stored.Data.Epoch != draft.Epoch:
		// A sweep may delete what was stored in an earlier epoch and is in no manifest.
		return startOver(storePack, "garbage collection keeps running on the repository: push again")
	case p.plan.pack.Index != nil && upkeep.Backlogged(&draft.Manifest):
		return startOver(mergePacks, "the repository's packs are still being merged: push again")
	}
	if err := p.plan.checkRules(draft.Rules); err != nil || !p.plan.assumesNoLocks {
		return err
	}
	return draft.AddPrecondition(p.verifyNoLocks)
}
