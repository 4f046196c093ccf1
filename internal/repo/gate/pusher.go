package gate

import (
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// NeedsPushers reports whether pushes must call RecordPusher, because some rule requires approvals.
func NeedsPushers(rules []manifest.Rule) bool {
	return slices.ContainsFunc(rules, func(rule manifest.Rule) bool { return rule.Approvals > 0 })
}

// RecordPusher notes that a user pushed a commit. Unlike the log, the record is kept for good. A commit
// may have several pushers.
func RecordPusher(annotations *annotation.Edit, commit object.ID, user string) {
	annotations.Set(pusherKey(commit, user), "")
}

// Pushed reports whether a user is recorded as a pusher of a commit.
func Pushed(annotations annotation.Reader, commit object.ID, user string) bool {
	_, found := annotations.Get(pusherKey(commit, user))
	return found
}

// HasPusher reports whether anyone is recorded as a pusher of a commit.
func HasPusher(annotations annotation.Reader, commit object.ID) bool {
	for range annotations.Scan(pusherKey(commit, "")) {
		return true
	}
	return false
}

func pusherKey(commit object.ID, user string) string {
	return annotation.PusherPrefix + string(commit) + user
}
