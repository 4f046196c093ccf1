package invariant

import (
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

// Change is a client's work, which any number of equal requests may ask to land. It is never changed once it is shared.
type Change struct {
	// Ref is the branch to land on.
	Ref string
	// Parent is the commit that the change was made against.
	Parent object.ID
	// Source is the last of the change's commits. It is object.None if the server is to make the commit.
	Source object.ID
	// Marks has, in sorted order, a word that begins with "#" from the message of each commit. No other change has them.
	Marks []string
	// Before and After are the files of Parent, and what the change made of them. Each commit adds a file.
	Before, After Files
}

// Landing is a change that was published.
type Landing struct {
	Publication
	refdb.Command
}

// AllowLanding tells the checker about a request to land a change.
func (c *Checker) AllowLanding(request string, change *Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes[request] = change
}

// Landings returns each time that a change was published, in any repository, oldest first.
func (c *Checker) Landings(change *Change) []Landing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.landings[change]
}

// Horizons returns the present horizon of each repository that was created with a name.
func (c *Checker) Horizons(name string) map[manifest.RepoID]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	horizons := map[manifest.RepoID]uint64{}
	for repo, chain := range c.chains {
		if chain[0].Name == name {
			horizons[repo] = c.current(repo).Horizon
		}
	}
	return horizons
}

// MayConflict reports whether a change may be refused for a conflict with a branch that is at tip.
func (c *Checker) MayConflict(change *Change, tip object.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.carried(change, tip)) > 0 || conflicts(change, c.objects.files(tip))
}

func conflicts(change *Change, branch Files) bool {
	lines := branch.lines()
	for l, e := range diff(change.Before, change.After) {
		if lines[l] != e.from && lines[l] != e.to {
			return true
		}
	}
	return false
}

// carried returns the other commits that a change's source would bring to a branch. There are some only if the
// branch lacks the commit that the change was made against, as it may after a restore.
func (c *Checker) carried(change *Change, tip object.ID) []object.ID {
	if change.Source == object.None {
		return nil
	}
	return c.objects.between(tip, change.Parent)
}

func (c *Checker) checkLanding(v *version, transaction manifest.Transaction, publication Publication) {
	change := c.changes[transaction.Actor.Request]
	updates := publication.Updates
	if change == nil || len(updates) != 1 || !updates[0].Changes() || updates[0].Ref != change.Ref || transaction.Landing.Source != change.Source {
		c.fail(PublishIsAuthorizedChange, "%s has the landing %s of %v, which nobody asked for", v, transaction.Actor.Request, updates)
		return
	}
	landing := Landing{publication, updates[0]}
	carried := c.carried(change, landing.Old)
	c.checkNotRepeated(v, change, landing)
	c.checkLandedHistory(v, change, landing, carried)
	c.checkLandedFiles(v, change, landing, carried)
	c.landings[change] = append(c.landings[change], landing)
}

// checkNotRepeated lets a change land again in a repository only if its last result there has left the branch, or is no
// longer retained.
func (c *Checker) checkNotRepeated(v *version, change *Change, landing Landing) {
	for _, earlier := range slices.Backward(c.landings[change]) {
		if earlier.Repo != v.repo {
			continue
		}
		if earlier.Link.Seq >= v.Horizon && c.objects.history(landing.Old)[earlier.New] {
			c.fail(LandsOnce, "%s lands %v, which manifest %d landed as %.6s", v, change.Marks, earlier.Link.Seq, earlier.New)
		}
		return
	}
}

// checkLandedHistory requires that the branch keeps its commits, and gains each of the change's once.
func (c *Checker) checkLandedHistory(v *version, change *Change, landing Landing, carried []object.ID) {
	if lost := c.objects.between(landing.New, landing.Old); len(lost) > 0 {
		c.fail(LandingKeepsOthers, "%s lands %v, and takes the commits %v off the branch", v, change.Marks, c.objects.marks(lost))
	}
	gained := c.objects.marks(c.objects.between(landing.Old, landing.New))
	spare := append(c.objects.marks(carried), change.Marks...)
	for _, mark := range gained {
		i := slices.Index(spare, mark)
		if i < 0 {
			c.fail(LandsOnce, "%s lands %v, but adds the commits %v", v, change.Marks, gained)
			return
		}
		spare = slices.Delete(spare, i, i+1)
	}
	// A rebase drops a commit whose file is there already, and a squash lists only so many.
	mayDrop := len(c.landings[change]) > 0 || len(carried) > 0
	if !mayDrop && len(spare) > 0 {
		c.fail(LandsOnce, "%s lands %v, but adds no commit for %v", v, change.Marks, spare)
	}
}

// checkLandedFiles requires that the branch's files gain the change's edits, and no others. It asks nothing of a line
// that a carried commit changes.
func (c *Checker) checkLandedFiles(v *version, change *Change, landing Landing, carried []object.ID) {
	before := c.objects.files(landing.Old)
	after := c.objects.files(landing.New)
	if len(carried) == 0 && conflicts(change, before) {
		c.fail(LandingKeepsOthers, "%s lands %v, although that conflicts with the branch", v, change.Marks)
	}
	excused := c.editsOf(carried)
	own := diff(change.Before, change.After)
	lines := after.lines()
	for l, e := range own {
		if _, isExcused := excused[l]; !isExcused && lines[l] != e.to {
			c.fail(LandsOnce, "%s lands %v, but %v is %q and not %q", v, change.Marks, l, lines[l], e.to)
		}
	}
	maps.Copy(excused, own)
	for l, e := range diff(before, after) {
		if _, isExcused := excused[l]; !isExcused {
			c.fail(LandingKeepsOthers, "%s lands %v, and also changes %v from %q to %q", v, change.Marks, l, e.from, e.to)
		}
	}
}

// editsOf returns an edit for each line in which one of the commits differs from one of its parents.
func (c *Checker) editsOf(commits []object.ID) map[line]edit {
	edits := map[line]edit{}
	for _, id := range commits {
		parents := c.objects.commits[id].parents
		if len(parents) == 0 {
			parents = []object.ID{object.None}
		}
		for _, parent := range parents {
			maps.Copy(edits, diff(c.objects.files(parent), c.objects.files(id)))
		}
	}
	return edits
}
