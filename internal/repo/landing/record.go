package landing

import (
	"cmp"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
)

// ancestorKey stands in for the client's key in the record of a commit that landed as an ancestor of the source.
const ancestorKey = "\x00ancestor"

// recordKey returns what the request's result is recorded under.
func (r *Request) recordKey() annotation.LandingKey {
	return annotation.LandingKey{Target: r.Target, Request: cmp.Or(r.Digest, string(r.Source)), ClientKey: r.Key}
}

// Record notes that the manifest with the number seq publishes a result, so that a repeat of the request returns it.
// It also notes the commits that a rebase or a squash has copied, since the branch's history does not show them.
func (l *Landing) Record(annotations *annotation.Edit, result *Result, seq uint64) {
	recorded := annotation.Landing{Old: result.Old, New: result.New, Seq: seq}
	key := l.recordKey()
	annotations.SetLanding(key, recorded)
	if l.SecondDigest != "" {
		key.Request = l.SecondDigest
		annotations.SetLanding(key, recorded)
	}
	for _, commit := range l.copied() {
		if commit.ID != l.Source && result.New != l.Source {
			annotations.SetLanding(annotation.LandingKey{Target: l.Target, Request: string(commit.ID), ClientKey: ancestorKey}, recorded)
		}
	}
}

// copied returns the commits that a rebase or a squash copies. Of a large squash, it returns the newest.
func (l *Landing) copied() []ancestry.Commit {
	if l.Strategy != Rebase && l.Strategy != Squash {
		return nil
	}
	return l.plan.incoming[max(0, len(l.plan.incoming)-MaxPicks):]
}

// LandedMeanwhile reports whether the same request, or any commit that it copies, has been recorded since Prepare looked.
func (l *Landing) LandedMeanwhile(annotations annotation.Reader) bool {
	if recorded, _ := annotation.GetLanding(annotations, l.recordKey()); recorded != l.plan.recorded {
		return true
	}
	if l.plan.isRepeat() {
		return false
	}
	for _, commit := range l.copied() {
		for earlier := range annotation.Landings(annotations, l.Target, string(commit.ID)) {
			if _, known := l.plan.earlier[earlier]; !known {
				return true
			}
		}
	}
	return false
}
