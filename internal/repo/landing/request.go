package landing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxKeySize bounds a client's key.
const maxKeySize = 1024

// Strategy is a way to bring a change onto a branch. The API shows these words.
type Strategy string

const (
	// Merge makes a commit whose parents are the branch's tip and the source.
	Merge Strategy = "merge"
	// Squash makes one commit with all the source's changes, whose only parent is the tip.
	Squash Strategy = "squash"
	// Rebase makes a copy of each of the source's commits on the tip, unless the branch can be fast-forwarded.
	Rebase Strategy = "rebase"
	// FastForward moves the branch to the source, which must descend from the tip.
	FastForward Strategy = "ff"

	// Revert says, for the log, that a request's Picks undo commits.
	Revert Strategy = "revert"
	// CherryPick says that they copy commits.
	CherryPick Strategy = "cherry-pick"
)

// ParseStrategy reads a strategy for landing a source, as a user types it. An empty text means byDefault.
func ParseStrategy(text string, byDefault Strategy) (Strategy, error) {
	strategy := cmp.Or(Strategy(strings.ToLower(strings.TrimSpace(text))), byDefault)
	if !slices.Contains([]Strategy{Merge, Squash, Rebase, FastForward}, strategy) {
		return "", fault.Errorf(fault.BadRequest, "invalid request: the strategy is merge, squash, rebase or ff, not %.40q", text)
	}
	return strategy, nil
}

// Request asks to apply a change to the current tip of a branch. It does not say which tip it expects. It has either Source or Picks.
type Request struct {
	// Target is the full name of the branch.
	Target   string
	Strategy Strategy

	// Source is a commit, which is brought in with all its history.
	Source object.ID
	// SourceName is what the default message of a merge calls the source.
	SourceName string
	// Pushers has the users who pushed Source and its ancestors to another repository, if it comes from one.
	Pushers map[object.ID][]string
	// Message and Author, unless they are zero, replace the defaults for the commit of a merge or a squash.
	Message string
	Author  object.Person

	// Picks are applied in order.
	Picks []Pick
	// Digest identifies a request with Picks: a repeat of the request has the same digest.
	Digest string
	// Start, if it is set, is the commit at which Target is created. Target must not exist yet.
	Start object.ID

	// Committer is in every commit that is made. A zero time means the moment of the landing.
	Committer object.Person
	// Key is the client's idempotency key. It tells this request from an earlier one that is otherwise equal.
	Key string
	// SecondDigest, if it is set, also gets the result recorded. It is for a request whose names may mean something else in a
	// repeat, such as a source branch that the first request deleted.
	SecondDigest string
}

// Pick is a change that becomes one commit.
type Pick struct {
	// The change is the difference between the commits From and To. object.None stands for a commit without files.
	From, To object.ID
	object.Description
}

// Check refuses a request that exceeds a limit.
func (r *Request) Check() error {
	switch {
	case len(r.Key) > maxKeySize:
		return fault.Errorf(fault.BadRequest, "invalid request: a key may have at most %d bytes", maxKeySize)
	case len(r.Picks) > MaxPicks:
		return ErrTooManyPicks
	}
	return nil
}
