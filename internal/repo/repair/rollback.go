package repair

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Dropped is a change that a rollback leaves behind.
type Dropped struct {
	Seq uint64
	// Unreadable is set if the change's transactions cannot be read.
	Unreadable   bool
	Transactions []manifest.Transaction
}

// rollback is a plan to make the refs of a whole manifest, the base, current again as a new change. A rollback
// that drops nothing is how a pointer is rebuilt.
type rollback struct {
	*chain
	base *snapshot.Snapshot
	// dropped are newest first.
	dropped []Dropped
	// settingsFrom is the newest manifest that can be read. Only the refs go back, so a rule that was set since the
	// base stays, and so do a rename and a deletion.
	settingsFrom *manifest.Manifest
	// public is false if a change that cannot be read may have made the repository private.
	public bool
	// dropsInheritance says that a fork's list of inherited LFS objects is damaged.
	dropsInheritance bool
	// damagedDerived has the keys of the base's derived values that are damaged. The new change leaves them out.
	damagedDerived map[string]error
}

func (c *chain) planRollback(ctx context.Context, base *snapshot.Snapshot) (*rollback, error) {
	plan := &rollback{chain: c, base: base, settingsFrom: base.Manifest, public: base.Public}
	visited := map[manifest.Link]bool{}
	for _, link := range slices.Concat(c.heads, c.leftOut, c.published) {
		if err := plan.collectDropped(ctx, link, visited); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(plan.dropped, func(a, b Dropped) int { return cmp.Compare(b.Seq, a.Seq) })
	faults, err := c.findFaults(ctx, base.Manifest, manifest.KindInheritance)
	if err != nil {
		return nil, err
	}
	plan.dropsInheritance = len(faults) > 0
	plan.damagedDerived, err = c.findFaults(ctx, base.Manifest, manifest.DerivedKinds()...)
	return plan, err
}

// collectDropped adds a manifest and its ancestors to the dropped changes, until it reaches the base or an ancestor of
// the base.
func (r *rollback) collectDropped(ctx context.Context, link manifest.Link, visited map[manifest.Link]bool) error {
	for link.Seq > 0 && !visited[link] && len(visited) < 2*maxDepth {
		visited[link] = true
		if link.Seq <= r.base.Seq {
			kept, err := r.base.LinkTo(ctx, link.Seq)
			if kept == link || damage.Is(err) {
				return nil
			}
			if err != nil {
				return err
			}
		}
		found, err := r.load(ctx, link)
		if err != nil {
			return err
		}
		if err := r.addDropped(ctx, found[0]); err != nil {
			return err
		}
		link = r.parentOf(found[0])
	}
	return nil
}

func (r *rollback) addDropped(ctx context.Context, found loadedManifest) error {
	if !found.readable() {
		r.dropped = append(r.dropped, Dropped{Seq: found.link.Seq, Unreadable: true})
		r.public = false
		return nil
	}
	log, err := found.Log(ctx)
	if err != nil && !damage.Is(err) {
		return err
	}
	r.dropped = append(r.dropped, Dropped{Seq: found.link.Seq, Unreadable: err != nil, Transactions: log})
	r.public = r.public && found.Public
	if found.Seq > r.settingsFrom.Seq {
		r.settingsFrom = found.Manifest
	}
	return nil
}

// parentOf returns a manifest's parent, or the zero Link for a first manifest. If the manifest cannot be read, it
// picks a manifest with the previous sequence number.
func (r *rollback) parentOf(found loadedManifest) manifest.Link {
	link := found.link
	switch {
	case link.Seq == 1:
		return manifest.Link{}
	case found.readable():
		return found.Ancestors[0]
	case link.Seq == r.base.Seq+1:
		return r.base.Link
	case len(r.candidates(link.Seq-1)) > 0:
		return r.candidates(link.Seq - 1)[0]
	}
	return manifest.Link{Seq: link.Seq - 1}
}

func (r *rollback) losesData() bool { return len(r.dropped) > 0 || r.dropsInheritance }

// settingsMayBeStale reports whether a later change, which cannot be read, may have set a rule or undeleted the repository.
func (r *rollback) settingsMayBeStale() bool {
	return slices.ContainsFunc(r.dropped, func(d Dropped) bool { return d.Seq > r.settingsFrom.Seq })
}

func (r *rollback) describe() string {
	var text strings.Builder
	switch {
	case len(r.dropped) > 0:
		fmt.Fprintf(&text, "Go back to change %s, and drop %s", r.base.Link, units.Count(len(r.dropped), "change"))
	case r.pointerTarget == r.base.Link:
		fmt.Fprintf(&text, "Keep the refs of change %s", r.base.Link)
	default:
		fmt.Fprintf(&text, "Rebuild the pointer from change %s", r.base.Link)
	}
	if r.base.Seq >= r.headSeq() && !slices.Contains(r.published, r.base.Link) {
		text.WriteString(". That change may hold a push that was never acknowledged")
	}
	if r.settingsMayBeStale() {
		fmt.Fprintf(&text, ". The rules will be those of change %d, the last that can be read", r.settingsFrom.Seq)
	}
	if r.settingsFrom.Deleted() && !r.settingsFrom.Tombstone.Emptied {
		text.WriteString(`. The repository will be a deleted one, which "refkeeper repo undelete" brings back`)
	}
	if (r.base.Public || r.settingsFrom.Public) && !r.public {
		text.WriteString(". The repository will be private")
	}
	if distrustsReports(r.base.Manifest, r.dropped) {
		text.WriteString(". Checks that succeeded and approvals must be given again")
	}
	if r.dropsInheritance {
		text.WriteString(". The fork gives up the LFS objects that it inherited")
	}
	return text.String()
}

// applyRollback publishes a change whose number is above all that were ever used, so that no pointer value and no
// number repeats. Filler manifests, which change nothing, take the numbers of the dropped changes.
func (s *Service) applyRollback(ctx context.Context, plan *rollback, actor manifest.Actor) error {
	updates, err := plan.refUpdates(ctx)
	if err != nil {
		return err
	}
	next := *plan.base.Manifest
	link := plan.base.Link
	next.Version = max(next.Version, plan.settingsFrom.Version)
	next.Name = plan.settingsFrom.Name
	next.FormerNames = plan.settingsFrom.FormerNames
	next.Rules = plan.settingsFrom.Rules
	next.Tombstone = plan.settingsFrom.Tombstone
	next.Origin = plan.settingsFrom.Origin
	next.ForkedBy = plan.settingsFrom.ForkedBy
	next.Expires = plan.settingsFrom.Expires
	next.Time = plan.settingsFrom.Time
	next.Horizon = min(max(next.Horizon, plan.settingsFrom.Horizon), next.Seq)
	next.Public = plan.public
	if next.Deleted() && plan.settingsMayBeStale() {
		next.Tombstone.Time = manifest.At(time.Now()) // It may have been live, so it gets a full retention period.
	}
	if plan.dropsInheritance {
		next.Inheritance = manifest.Blob{}
	}
	next.Packs = slices.Clone(next.Packs)
	for i, p := range next.Packs {
		next.Packs[i] = p.Without(func(v manifest.Value) bool { return plan.damagedDerived[v.Key()] != nil })
	}
	plan.invalidateAssumptions(&next)
	if err := s.carryAnnotations(ctx, plan.base, plan.dropped, &next); err != nil {
		return err
	}

	for next.Seq < plan.maxSeq {
		fillers := s.Registry.Blobs.Batch(plan.id, next.Epoch, s.Registry.Version())
		for range min(plan.maxSeq-next.Seq, store.Parallel) {
			next = newChild(&next, link, manifest.Transaction{Action: manifest.Repair})
			if link, err = fillers.Manifest(&next); err != nil {
				return err
			}
		}
		if err := fillers.Store(ctx); err != nil {
			return err
		}
	}
	next = newChild(&next, link, manifest.Transaction{Action: manifest.Repair, Actor: actor, Restored: plan.base.Seq, Updates: updates})
	next.TagsSeq = next.Seq
	return s.overwritePointer(ctx, plan.chain, &next)
}

// refUpdates returns the updates that move each ref from where the dropped changes left it to where the base has it.
func (r *rollback) refUpdates(ctx context.Context) (updates []manifest.Update, err error) {
	refs, err := r.base.Refs(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, change := range r.dropped {
		for _, t := range slices.Backward(change.Transactions) {
			for _, u := range t.Updates {
				if id := refs.Get(u.Ref).ID; !seen[u.Ref] && id != u.New {
					updates = append(updates, manifest.Update{Ref: u.Ref, Old: u.New, New: id})
				}
				seen[u.Ref] = true
			}
		}
	}
	return updates, nil
}

// invalidateAssumptions changes m so that whatever any node has assumed about the repository no longer holds. The
// higher prune count forces queued pushes to be checked again. The new epoch stops a sweep that is under way from
// deleting values that are stored later, and gives a pack that is pushed again a different key from its damaged
// copy.
func (c *chain) invalidateAssumptions(m *manifest.Manifest) {
	m.Prunes = c.maxSeq + 1
	m.Epoch = max(m.Epoch, c.maxEpoch) + 2 // A sweep's manifest is stored under the epoch before its own.
	m.Repack = manifest.Claim{}
	m.Reservations = nil
	m.Renaming = manifest.RenameIntent{}
}

func newChild(m *manifest.Manifest, link manifest.Link, log ...manifest.Transaction) manifest.Manifest {
	child := m.Child(link, manifest.At(time.Now()))
	rand.Read(child.Nonce[:])
	child.Transactions = log
	return child
}

// overwritePointer stores a manifest and swaps the pointer to it, if the pointer is still as the chain found it.
func (s *Service) overwritePointer(ctx context.Context, manifests *chain, state *manifest.Manifest) error {
	values := s.Registry.Blobs.Batch(manifests.id, state.Epoch, s.Registry.Version())
	link, err := values.Manifest(state)
	if err != nil {
		return err
	}
	next, err := snapshot.New(s.Registry.Blobs, manifests.id, link, state)
	if err != nil {
		return err
	}
	if err := values.Store(ctx); err != nil {
		return err
	}
	return s.Registry.Repo(manifests.id).Overwrite(ctx, manifests.pointerVersion, next)
}
