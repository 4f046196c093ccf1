package review

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

const (
	// maxIncoming is how many of the commits that an approval covers are examined, starting at the approved
	// one. A reviewer cannot hide a commit under more, because pushing those would show as well.
	maxIncoming = 1000
	// maxJoins is how many of the places where a fork's commits join the home repository are followed.
	maxJoins = 16
)

// authorship is what is known, before an approval is published, about who pushed the commits that it covers.
type authorship struct {
	// incoming has the approved commit and those that it would bring to the target.
	incoming []object.ID
	// own is one of them that the reviewer pushed, although the home repository has no record of that.
	own object.ID
}

// isOwn runs in the publisher, so that it sees the pushes that were published in the meantime.
func (a authorship) isOwn(annotations annotation.Reader, reviewer string) bool {
	return a.own != object.None || a.recordedFor(annotations, reviewer) != object.None
}

// recordedFor returns an incoming commit that has a user among its recorded pushers, or object.None.
func (a authorship) recordedFor(annotations annotation.Reader, user string) object.ID {
	for _, id := range a.incoming {
		if gate.Pushed(annotations, id, user) {
			return id
		}
	}
	return object.None
}

// findAuthorship consults the recorded pushers, and then the logs for the commits that have none.
func findAuthorship(ctx context.Context, found *located, target, reviewer string) (a authorship, _ error) {
	foreign, joins, err := foreignCommits(ctx, found)
	if err != nil {
		return a, err
	}
	local, err := localCommits(ctx, found.home, target, joins)
	if err != nil {
		return a, err
	}
	a.incoming = []object.ID{found.commit}
	records, err := found.home.Annotations(ctx)
	if err != nil {
		return a, err
	}
	unrecorded := commitSet{}
	for _, commit := range slices.Concat(foreign, local) {
		a.incoming = append(a.incoming, commit.ID)
		if !gate.HasPusher(records, commit.ID) {
			unrecorded[commit.ID] = commit.Parents
		}
	}
	if a.recordedFor(records, reviewer) != object.None {
		return a, nil
	}
	if found.source != found.home {
		a.own, err = a.searchSource(ctx, found, unrecorded, len(foreign) > 0, reviewer)
		if err != nil || a.own != object.None {
			return a, err
		}
	}
	for _, commit := range foreign {
		delete(unrecorded, commit.ID)
	}
	pushed, err := searchLog(ctx, found.home, unrecorded, reviewer)
	a.own = pushed.byReviewer
	return a, err
}

// searchSource returns a commit that the reviewer pushed to the source repository, or object.None.
//
// If only the source has the approved commit, its pusher must be known. Otherwise a reviewer could have
// their own work count by naming a fork of their fork, or one whose log they have swept.
func (a authorship) searchSource(ctx context.Context, found *located, unrecorded commitSet, onlyInSource bool, reviewer string) (object.ID, error) {
	records, err := found.source.Annotations(ctx)
	if err != nil {
		return object.None, err
	}
	if own := a.recordedFor(records, reviewer); own != object.None {
		return own, nil
	}
	pushed, err := searchLog(ctx, found.source, unrecorded, reviewer)
	if err != nil || pushed.byReviewer != object.None {
		return pushed.byReviewer, err
	}
	_, wasSought := unrecorded[found.commit]
	if onlyInSource && wasSought && !pushed.byAnyone[found.commit] && !gate.HasPusher(records, found.commit) {
		return object.None, fault.Errorf(fault.Conflict,
			"refused: the log of %s does not show who pushed %.12s: name the repository that it was pushed to, or have its author push it to %s",
			found.source.Name, found.commit.String(), found.name)
	}
	return object.None, nil
}

// foreignCommits lists the commit and its ancestors as far as the home repository lacks them. The joins are the
// first ones that it has.
func foreignCommits(ctx context.Context, found *located) (foreign []contents.Commit, joins []object.ID, _ error) {
	home := found.home.Objects()
	defer home.Close()
	seen := map[object.ID]bool{}
	for queue := []object.ID{found.commit}; len(queue) > 0 && len(foreign) < maxIncoming; queue = queue[1:] {
		id := queue[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		atHome, err := home.Has(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		if atHome {
			joins = append(joins, id)
			continue
		}
		commit, err := found.source.Commit(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		foreign = append(foreign, contents.Commit{ID: id, Parents: commit.Parents})
		queue = append(queue, commit.Parents...)
	}
	return foreign, joins[:min(len(joins), maxJoins)], nil
}

// localCommits lists the newest commits that the tips would bring to a target. A target that does not exist
// yet, such as a new tag, is measured against the default branch.
func localCommits(ctx context.Context, home *contents.Reader, target string, tips []object.ID) (local []contents.Commit, _ error) {
	base, err := home.ResolveCommit(ctx, target)
	if isNoCommit(err) {
		base, err = home.ResolveCommit(ctx, home.Head)
	}
	if err != nil && !isNoCommit(err) {
		return nil, err
	}
	for _, tip := range tips {
		room := maxIncoming - len(local)
		if room == 0 {
			break
		}
		var commits []contents.Commit
		if base == object.None {
			commits, _, err = home.History(ctx, tip, contents.Path{}, contents.Page{Limit: room})
		} else {
			commits, _, err = home.CommitsBetween(ctx, base, tip, room)
		}
		if err != nil {
			return nil, err
		}
		local = append(local, commits...)
	}
	return local, nil
}

// isNoCommit reports whether a revision failed to resolve because it is missing, or is not a commit.
func isNoCommit(err error) bool { return fault.Is(err, fault.NoSuchRevision, fault.BadRequest) }
