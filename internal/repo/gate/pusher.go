package gate

import (
	"iter"
	"slices"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// NeedsPushers reports whether pushes must record their users and the originals of their commits, because some rule requires approvals.
func NeedsPushers(rules []manifest.Rule) bool {
	return slices.ContainsFunc(rules, func(rule manifest.Rule) bool { return rule.Approvals > 0 })
}

// RecordPush notes that a user pushed a commit, or pointed a ref at it, in a push that was checked against the
// change base. Unlike the log, the record is kept permanently. A commit may have several pushers.
func RecordPush(annotations *annotation.Edit, commit object.ID, user string, base uint64) {
	key := pusherKey(commit, user)
	if earlier, _ := annotations.Get(key); earlier == "" {
		annotations.Set(key, strconv.FormatUint(base, 10))
	}
}

// RecordPusher notes that a commit is a user's work, where that is known from another commit, another
// repository or the log.
func RecordPusher(annotations *annotation.Edit, commit object.ID, user string) {
	if !Pushed(annotations, commit, user) {
		annotations.Set(pusherKey(commit, user), "")
	}
}

// Pushed reports whether a user is recorded as a pusher of a commit.
func Pushed(annotations annotation.Reader, commit object.ID, user string) bool {
	_, found := annotations.Get(pusherKey(commit, user))
	return found
}

// Pushers lists the recorded pushers of a commit.
func Pushers(annotations annotation.Reader, commit object.ID) (users []string) {
	prefix := pusherKey(commit, "")
	for key := range annotations.Scan(prefix) {
		users = append(users, key[len(prefix):])
	}
	return users
}

// FirstPushBase returns the earliest base that RecordPush was given for a commit. If the repository had the
// commit at that change already, someone who is not recorded may have brought it.
func FirstPushBase(annotations annotation.Reader, commit object.ID) (first uint64, found bool) {
	for _, value := range annotations.Scan(pusherKey(commit, "")) {
		if base, err := strconv.ParseUint(value, 10, 64); err == nil && (!found || base < first) {
			first = base
			found = true
		}
	}
	return first, found
}

// Originals are the commits whose changes the server copied in a landing: those that Tip reaches and Base
// does not. Base may be object.None.
type Originals struct{ Base, Tip object.ID }

// RecordOriginals notes that the server created a commit from others. The record is kept permanently.
func RecordOriginals(annotations *annotation.Edit, commit object.ID, originals Originals) {
	annotations.Set(annotation.OriginalPrefix+string(commit)+string(originals.Tip), string(originals.Base))
}

// OriginalsOf yields what RecordOriginals noted for a commit.
func OriginalsOf(annotations annotation.Reader, commit object.ID) iter.Seq[Originals] {
	prefix := annotation.OriginalPrefix + string(commit)
	return func(yield func(Originals) bool) {
		for key, base := range annotations.Scan(prefix) {
			if !yield(Originals{Base: object.ID(base), Tip: object.ID(key[len(prefix):])}) {
				return
			}
		}
	}
}

func pusherKey(commit object.ID, user string) string {
	return annotation.PusherPrefix + string(commit) + user
}
