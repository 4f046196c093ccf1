package review

import (
	"context"
	"maps"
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
	// incoming has the approved commit, those that it would bring to the target, and the originals of all these.
	incoming []object.ID
	// own has those that the reviewer pushed. The home repository may have no record of that.
	own []object.ID
}

// isOwn runs in the publisher, so that it sees the pushes that were published in the meantime.
func (a authorship) isOwn(annotations annotation.Reader, reviewer string) bool {
	isRecorded := func(id object.ID) bool { return gate.Pushed(annotations, id, reviewer) }
	return len(a.own) > 0 || slices.ContainsFunc(a.incoming, isRecorded)
}

// findAuthorship looks for the reviewer's work in the home repository, and then in the source that the request names.
func findAuthorship(ctx context.Context, found *located, target, reviewer string) (a authorship, _ error) {
	foreign, joins, err := foreignCommits(ctx, found)
	if err != nil {
		return a, err
	}
	local, err := localCommits(ctx, found.home, target, joins)
	if err != nil {
		return a, err
	}
	commits := setOf(local)
	atHome, err := findPushers(ctx, found.home, commits, reviewer)
	if err != nil {
		return a, err
	}
	maps.Copy(commits, setOf(foreign))
	a.incoming = append(slices.Collect(maps.Keys(commits)), found.commit)
	a.own = atHome.commitsOf(reviewer)
	if len(a.own) > 0 || found.source == found.home {
		return a, nil
	}
	inSource, err := findPushers(ctx, found.source, commits, reviewer)
	if err != nil {
		return a, err
	}
	a.own = inSource.commitsOf(reviewer)
	if slices.ContainsFunc(a.own, func(id object.ID) bool { return !slices.Contains(a.incoming, id) }) {
		a.own = append(a.own, found.commit) // Only the source knows that this original belongs to the commit.
	}
	if _, isKnown := inSource[found.commit]; isKnown || len(foreign) == 0 || len(a.own) > 0 {
		return a, nil
	}
	return a, refuseUnknownPusher(ctx, found)
}

// refuseUnknownPusher refuses the approval of a commit that only the source has, and whose pusher the source
// does not show, unless the home repository has recorded one. Otherwise a reviewer could have their own work
// count by naming a fork of their fork, or one whose log they have swept.
func refuseUnknownPusher(ctx context.Context, found *located) error {
	records, err := found.home.Annotations(ctx)
	if err != nil || len(gate.Pushers(records, found.commit)) > 0 {
		return err
	}
	return fault.Errorf(fault.Conflict,
		"refused: the log of %s does not show who pushed %.12s: name the repository that it was pushed to, or have its author push it to %s",
		found.source.Name, found.commit.String(), found.name)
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
		commits, err := commitsBetween(ctx, home, base, tip, room)
		if err != nil {
			return nil, err
		}
		local = append(local, commits...)
	}
	return local, nil
}

// isNoCommit reports whether a revision failed to resolve because it is missing, or is not a commit.
func isNoCommit(err error) bool { return fault.Is(err, fault.NoSuchRevision, fault.BadRequest) }
