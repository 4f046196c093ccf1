package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// A node measures at once, and not after minDelay, when its claims exceed one part in urgentShare of a quota. That
	// bounds what other nodes do not know of.
	urgentShare = 100
	// maxRecheck is how many queued repositories of an owner are measured before a claim is refused.
	maxRecheck = 64
)

// Claim is room under quotas, for bytes that are about to be stored. It is nil if no quota applies.
type Claim struct {
	meter  *Meter
	name   string
	quotas []Quota
	size   int64
	// released is when the bytes were stored, if they were.
	released moment
}

// Claim takes room for size more bytes under a name, or fails with an *Exceeded. The caller must release the claim.
// It calls no store unless the name or its owner has a quota. A nil Meter allows everything.
func (m *Meter) Claim(ctx context.Context, name string, size int64) (*Claim, error) {
	if m == nil {
		return nil, nil
	}
	name = strings.ToLower(name)
	return m.claim(ctx, name, m.Quotas.on(name, OwnerOf(name)), size)
}

// Check is Claim for a caller who stores nothing yet.
func (m *Meter) Check(ctx context.Context, name string, size int64) error {
	claim, err := m.Claim(ctx, name, size)
	claim.Withdraw()
	return err
}

// ClaimLFS implements lfs.Meter.
func (m *Meter) ClaimLFS(ctx context.Context, repo *snapshot.Snapshot, size int64) (release func(), _ error) {
	claim, err := m.Claim(ctx, repo.Name, size)
	if err != nil {
		return nil, err
	}
	return func() {
		m.NotifyLFS(repo)
		claim.Release(repo.Repo)
	}, nil
}

// ClaimMove is Claim for all that a repository stores, under the name that it is to get. It ignores the quotas that
// the repository is under already.
func (m *Meter) ClaimMove(ctx context.Context, repo *snapshot.Snapshot, newName string) (*Claim, error) {
	if m == nil {
		return nil, nil
	}
	newName = strings.ToLower(newName)
	var quotas []Quota
	if newName != nameOf(repo) {
		quotas = m.Quotas.on(newName)
	}
	if owner := OwnerOf(newName); owner != OwnerOf(nameOf(repo)) {
		quotas = append(quotas, m.Quotas.on(owner)...)
	}
	if len(quotas) == 0 {
		return nil, nil
	}
	measured, err := m.measure(ctx, repo)
	if err != nil {
		return nil, err
	}
	return m.claim(ctx, newName, quotas, measured.Total())
}

// claim measures before it refuses. Released claims are estimates, some are of pushes that failed, and a sweep may
// have freed space since.
func (m *Meter) claim(ctx context.Context, name string, quotas []Quota, size int64) (*Claim, error) {
	if len(quotas) == 0 || size == 0 {
		return nil, nil
	}
	claim := &Claim{meter: m, name: name, quotas: quotas, size: size}
	err := m.tryClaim(ctx, claim)
	if errors.As(err, new(*Exceeded)) {
		err = m.measureAndClaim(ctx, claim)
	}
	if exceeded, ok := errors.AsType[*Exceeded](err); ok && IsOwner(exceeded.Quota.Name) {
		share, _ := m.Stored(ctx, name) // After a failure, the refusal only says less.
		exceeded.share = share.Total()
	}
	if err != nil {
		return nil, err
	}
	return claim, nil
}

func (m *Meter) measureAndClaim(ctx context.Context, claim *Claim) error {
	owner := OwnerOf(claim.name)
	if err := m.rechecking.Lock(ctx, owner); err != nil {
		return err
	}
	defer m.rechecking.Unlock(owner)
	m.logFailure(ctx, m.measureQueued(ctx, maxRecheck, func(queued *change) bool { return OwnerOf(queued.name) == owner }))
	return m.tryClaim(ctx, claim)
}

func (m *Meter) tryClaim(ctx context.Context, claim *Claim) error {
	check := m.claimed.beginCheck(claim.quotas)
	defer check.end()
	stored, err := parallel.Map(ctx, len(claim.quotas), claim.quotas, func(ctx context.Context, quota Quota) (Figures, error) {
		return m.reads.DoFresh(ctx, quota.Name, func() (Figures, error) { return m.Stored(ctx, quota.Name) })
	})
	if err != nil {
		return fmt.Errorf("check the quota: %w", err)
	}
	return check.admit(claim, stored)
}

// Release says that the claimed bytes may now be stored in the given repository. The claim still counts against its
// quotas until that repository has been measured.
func (c *Claim) Release(repo manifest.RepoID) {
	if c == nil {
		return
	}
	queue := c.meter.queue
	released := change{id: repo, name: c.name, due: time.Now().Add(maxDelay), claims: []*Claim{c}}
	isUrgent := slices.ContainsFunc(c.quotas, func(quota Quota) bool { return c.meter.claimed.of(quota) > quota.Size/urgentShare })
	if isUrgent {
		released.due = time.Now()
		defer queue.wakeup.Send()
	}
	queue.add(released)
}

// Withdraw ends a claim for which nothing was stored.
func (c *Claim) Withdraw() {
	if c != nil {
		c.meter.claimed.drop(c, 0)
	}
}

// settle ends a claim whose bytes the index has.
func (c *Claim) settle() { c.meter.claimed.drop(c, c.size) }
