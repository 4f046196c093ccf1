package manifest

import "github.com/refkeeper/refkeeper/internal/git/object"

// Transaction is the record of one change to a repository.
type Transaction struct {
	Action Action `cbor:"1,keyasint"`
	Actor  Actor  `cbor:"2,keyasint,omitzero"`
	// Options are the push options, as sent.
	Options []string `cbor:"3,keyasint,omitempty"`
	Updates []Update `cbor:"4,keyasint,omitempty"`
	// Head is where HEAD moved, if it did.
	Head string `cbor:"5,keyasint,omitempty"`
	// Packs are those that the transaction's objects went into.
	Packs []Digest `cbor:"6,keyasint,omitempty"`
	// Restored is the manifest that a restore or a repair went back to.
	Restored uint64 `cbor:"7,keyasint,omitempty"`
	// Source is the name of the repository that a fork was made from.
	Source string `cbor:"8,keyasint,omitempty"`
	// Rule is the rule that was added or removed.
	Rule Rule `cbor:"9,keyasint,omitzero"`

	// The fields below are new in format 2.

	// Landing is set in a push that had the server land a change on a branch.
	Landing Landing `cbor:"10,keyasint,omitzero"`
	// Check and Review are what was reported about a commit.
	Check  Check  `cbor:"11,keyasint,omitzero"`
	Review Review `cbor:"12,keyasint,omitzero"`
	// NamedByPattern says that the check or the review came with a token whose user's name was chosen through a wildcard.
	NamedByPattern bool `cbor:"13,keyasint,omitempty"`
	// RestoredRefs is what a restore was asked to set back: AllRefs, a ref's full name, or a pattern as it was given.
	RestoredRefs string `cbor:"14,keyasint,omitempty"`
	// Renamed is set in a rename that a user asked for.
	Renamed NameChange `cbor:"15,keyasint,omitzero"`
	// Teams are those that the user of a check or a review was in.
	Teams []string `cbor:"16,keyasint,omitempty"`
}

// AllRefs is the RestoredRefs of a restore that was not limited to some refs.
const AllRefs = "*"

// Landing says how a branch came by its new commits.
type Landing struct {
	// Ref is the branch, whose move is among the transaction's updates.
	Ref string `cbor:"1,keyasint"`
	// Strategy is how the change was brought in, such as merge, rebase or revert.
	Strategy string `cbor:"2,keyasint"`
	// Source is the commit that was brought in, as it was submitted. It is object.None for a revert
	// or a cherry-pick.
	Source object.ID `cbor:"3,keyasint,omitempty"`
}

// Check is the state of a test, or the like, for one commit.
type Check struct {
	Commit      object.ID `cbor:"1,keyasint"`
	Name        string    `cbor:"2,keyasint"`
	State       string    `cbor:"3,keyasint"`
	URL         string    `cbor:"4,keyasint,omitempty"`
	Description string    `cbor:"5,keyasint,omitempty"`
}

// Review approves or rejects a commit for the ref Target.
type Review struct {
	Commit object.ID `cbor:"1,keyasint"`
	Target string    `cbor:"2,keyasint"`
	State  string    `cbor:"3,keyasint"`
	Note   string    `cbor:"4,keyasint,omitempty"`
	// OwnWork says that the reviewer pushed some of what would land, so an approval does not count.
	OwnWork bool `cbor:"5,keyasint,omitempty"`
}

// Action is a kind of transaction. The API shows these words.
type Action string

// These are the actions that users take.
const (
	Create        Action = "create"
	Push          Action = "push"
	DefaultBranch Action = "default-branch"
	Restore       Action = "restore"
	Fork          Action = "fork"
	Delete        Action = "delete"
	Undelete      Action = "undelete"
	Rename        Action = "rename"
	MakePublic    Action = "make-public"
	MakePrivate   Action = "make-private"
	Protect       Action = "protect"
	Unprotect     Action = "unprotect"
	Repair        Action = "repair"
	ReportCheck   Action = "check"
	ReportReview  Action = "review"
)

// These are the actions of upkeep, which change no ref.
const (
	Merge        Action = "merge"
	ClaimRepack  Action = "claim-repack"
	Repack       Action = "repack"
	Derive       Action = "derive"
	DropDerived  Action = "drop-derived"
	Sweep        Action = "sweep"
	ReleasePin   Action = "release-pin"
	ReleaseName  Action = "release-name"
	BeginRename  Action = "begin-rename"
	CancelRename Action = "cancel-rename"
	Reserve      Action = "reserve"
)

// Actor is who asked for a transaction. It is zero for the server's own upkeep.
type Actor struct {
	User       string `cbor:"1,keyasint,omitempty"`
	Credential string `cbor:"2,keyasint,omitempty"`
	Address    string `cbor:"3,keyasint,omitempty"`
	Request    string `cbor:"4,keyasint,omitempty"`
}

// Update moves a ref. If Old is object.None it creates the ref, and if New is object.None it
// deletes the ref.
type Update struct {
	Ref string    `cbor:"1,keyasint"`
	Old object.ID `cbor:"2,keyasint,omitempty"`
	New object.ID `cbor:"3,keyasint,omitempty"`
}

// PushedUpdate is an update by which a push created or moved a ref.
type PushedUpdate struct {
	Update
	User string
	// Landing is zero unless the server worked the update out.
	Landing Landing
}

// PushedUpdates returns the updates of a push, without its deletions. It returns none for any other action.
func (t Transaction) PushedUpdates() (pushed []PushedUpdate) {
	for _, update := range t.Updates {
		if t.Action != Push || update.New == object.None {
			continue
		}
		one := PushedUpdate{Update: update, User: t.Actor.User}
		if update.Ref == t.Landing.Ref {
			one.Landing = t.Landing
		}
		pushed = append(pushed, one)
	}
	return pushed
}
