package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/damage"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

// lineage checks that each manifest that this node finds in the pointer descends from
// the ones before. A store that honours its conditional writes makes sure of that. One
// that does not, or a pointer that was put back by hand, drops acknowledged pushes.
//
// Mostly the new manifest names the last one as an ancestor, and the check is free.
// Otherwise it takes some reads, which no request waits for.
type lineage struct {
	repo *Repo

	mu sync.Mutex
	// verified is the newest manifest that is known to descend from all that were seen before it.
	verified *snapshot.Snapshot
	// broken says that the pointer has left verified, and rejected is the last manifest found to lack it.
	broken   bool
	rejected manifest.Link
	walking  bool
}

// observe is told of each state that the node has come to know, and of the one before, if any.
func (l *lineage) observe(before, now *state) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.broken || now.Seq == 0:
	case l.verified == nil:
		l.verified = now.Snapshot
	case now.Seq <= before.Seq+1 && !follows(now.Snapshot, before.Link):
		l.verified, l.broken = before.Snapshot, true
	case follows(now.Snapshot, l.verified.Link):
		l.verified = now.Snapshot
	case !l.walking:
		l.walking = true
		l.repo.registry.running.Go(l.walk)
	}
}

// follows reports whether link is s or one of the ancestors that s names itself.
func follows(s *snapshot.Snapshot, link manifest.Link) bool {
	return s.Link == link || slices.Contains(s.Ancestors, link)
}

// walk goes on until it has caught up with the known state. After a failed read, the
// next state that is observed starts it again.
func (l *lineage) walk() {
	for {
		from, now := l.nextWalk()
		if from == nil {
			return
		}
		continued, err := continues(l.repo.registry.ctx, now, from)
		l.mu.Lock()
		switch {
		case err != nil:
			l.walking = false
		case l.verified != from: // It was settled meanwhile.
		case continued:
			l.verified = now
		default:
			l.broken = true
		}
		l.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// nextWalk returns nil, and ends the walk, if there is nothing left to check.
func (l *lineage) nextWalk() (from, now *snapshot.Snapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now = l.repo.known.Load().Snapshot
	if l.broken || now.Seq <= l.verified.Seq {
		l.walking = false
		return nil, nil
	}
	return l.verified, now
}

// left returns the manifest that the pointer has left, or nil if all is well.
func (l *lineage) left() *snapshot.Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.broken {
		return nil
	}
	return l.verified
}

// check fails from when the pointer left the chain until it is back, or a repair has
// been published. Calls must not overlap.
func (l *lineage) check(ctx context.Context, now *snapshot.Snapshot) error {
	from := l.left()
	if from == nil {
		return nil
	}
	if now.Link != l.rejected {
		mended, err := continues(ctx, now, from)
		if err != nil {
			return err
		}
		if mended {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.verified, l.broken = now, false
			return nil
		}
		l.rejected = now.Link
	}
	cause := fmt.Errorf("it names change %d, which does not follow from change %d that this node saw published", now.Seq, from.Seq)
	return blobs.Damaged(now.Repo.PointerKey(), cause)
}

// continues reports whether now descends from an earlier manifest, or from a repair
// that replaced it. Where the manifests that would tell are gone, it says yes.
func continues(ctx context.Context, now, earlier *snapshot.Snapshot) (bool, error) {
	if earlier.Seq < now.Horizon {
		return true, nil
	}
	link, err := now.LinkTo(ctx, earlier.Seq)
	switch {
	case link == earlier.Link && err == nil, damage.Is(err):
		return true, nil
	case err != nil && !errors.Is(err, snapshot.ErrNotRetained):
		return false, err
	}
	return now.RepairedSince(ctx, earlier.Seq, earlier.Time)
}
