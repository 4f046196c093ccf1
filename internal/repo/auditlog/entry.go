package auditlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// maxUpdates is the most ref updates that an entry lists.
const maxUpdates = 100

// Entry is one line of the log. It has either a Change or an Event.
type Entry struct {
	Time   manifest.Time `cbor:"1,keyasint"`
	Change *Change       `cbor:"2,keyasint,omitempty"`
	Event  *Event        `cbor:"3,keyasint,omitempty"`
	// EventID tells apart events of the same time.
	EventID string `cbor:"4,keyasint,omitempty"`
}

// Change is a transaction that was published in a repository.
type Change struct {
	Repo manifest.RepoID `cbor:"1,keyasint"`
	// Name is the name that the repository had then.
	Name string `cbor:"2,keyasint"`
	// Seq is the number of the manifest, and Index the place of the transaction in it.
	Seq   uint64 `cbor:"3,keyasint"`
	Index int    `cbor:"4,keyasint"`
	// Transaction lacks the texts that may hold a secret: see newChange.
	Transaction manifest.Transaction `cbor:"5,keyasint"`
	// Omitted counts the ref updates that were left out.
	Omitted int `cbor:"6,keyasint,omitempty"`
}

// Event is a change that is in no manifest, such as one to a user or a credential. It must hold no secret.
type Event struct {
	// Action is a noun and a verb, such as "token-revoke". The API shows these words.
	Action string `cbor:"1,keyasint"`
	// Actor is who made the change. If it is zero, Record takes the caller of the request in its context.
	Actor manifest.Actor `cbor:"2,keyasint,omitzero"`
	// Target is what was changed, such as "user:ana" or "token:ID".
	Target string `cbor:"3,keyasint,omitempty"`
	// Users are those whom the change was done to.
	Users []string `cbor:"4,keyasint,omitempty"`
	// Repos are the names or patterns of the repositories that the change concerns.
	Repos   []string          `cbor:"5,keyasint,omitempty"`
	Details map[string]string `cbor:"6,keyasint,omitempty"`
	// OutcomeUnknown says that the change may not have taken effect.
	OutcomeUnknown bool `cbor:"7,keyasint,omitempty"`
}

// entriesOf returns the entries of a manifest. As in a repository's own log, the server's upkeep has none.
func entriesOf(s *snapshot.Snapshot, transactions []manifest.Transaction) (entries []Entry) {
	for i, transaction := range transactions {
		if transaction.Actor != (manifest.Actor{}) || len(transaction.Updates) > 0 {
			entries = append(entries, Entry{Time: clampTime(s.Time), Change: newChange(s, i, transaction)})
		}
	}
	return entries
}

// newChange leaves out push options and the free text of checks and reviews. Users pass secrets in such texts, and
// an entry outlives any purge of its repository.
func newChange(s *snapshot.Snapshot, index int, t manifest.Transaction) *Change {
	t.Options = nil
	t.Check.URL = ""
	t.Check.Description = ""
	t.Review.Note = ""
	t.Packs = nil
	all := len(t.Updates)
	t.Updates = limitUpdates(t.Updates, s.Head)
	return &Change{Repo: s.Repo, Name: s.Name, Seq: s.Seq, Index: index, Transaction: t, Omitted: all - len(t.Updates)}
}

// limitUpdates returns a copy of the first maxUpdates updates. That of the default branch is always among them.
func limitUpdates(updates []manifest.Update, head string) []manifest.Update {
	kept := slices.Clone(updates[:min(len(updates), maxUpdates)])
	if i := slices.IndexFunc(updates, func(u manifest.Update) bool { return u.Ref == head }); i >= maxUpdates {
		kept[maxUpdates-1] = updates[i]
	}
	return kept
}

// Actor returns who made the change.
func (e Entry) Actor() manifest.Actor {
	if e.Change != nil {
		return e.Change.Transaction.Actor
	}
	return e.Event.Actor
}

// users returns the user who made the change, and those whom it was done to.
func (e Entry) users() []string {
	users := []string{e.Actor().User}
	if e.Event != nil {
		users = append(users, e.Event.Users...)
	}
	return users
}

// repos returns the names and patterns of the repositories that the entry concerns, in lower case.
func (e Entry) repos() (repos []string) {
	var given []string
	if e.Change != nil {
		given = []string{e.Change.Name, e.Change.Transaction.Source, e.Change.Transaction.Renamed.From}
	} else {
		given = e.Event.Repos
	}
	for _, name := range given {
		if name != "" {
			repos = append(repos, strings.ToLower(name))
		}
	}
	return repos
}

// size estimates the bytes that the entry takes, in memory or in a segment.
func (e Entry) size() int {
	const entrySize, itemSize = 512, 96
	size := entrySize
	if e.Change != nil {
		for _, update := range e.Change.Transaction.Updates {
			size += itemSize + len(update.Ref)
		}
		return size
	}
	size += itemSize * (len(e.Event.Users) + len(e.Event.Repos))
	for _, value := range e.Event.Details {
		size += itemSize + len(value)
	}
	return size
}

func sameManifest(a, b Entry) bool {
	return a.Change != nil && b.Change != nil && a.Change.Repo == b.Change.Repo && a.Change.Seq == b.Change.Seq
}

// position is a place in the log. Entries with the same position are duplicates.
type position struct {
	time manifest.Time
	id   string
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.time, other.time), cmp.Compare(p.id, other.id))
}

func (e Entry) position() position {
	if c := e.Change; c != nil {
		return position{e.Time, fmt.Sprintf("%s%016x%04x", c.Repo, c.Seq, c.Index)}
	}
	return position{e.Time, e.EventID}
}

// sortNewestFirst sorts entries in place, and returns them without duplicates.
func sortNewestFirst(entries []Entry) []Entry {
	compare := func(a, b Entry) int {
		if a.Time != b.Time {
			return cmp.Compare(b.Time, a.Time)
		}
		return b.position().compare(a.position())
	}
	slices.SortFunc(entries, compare)
	return slices.CompactFunc(entries, func(a, b Entry) bool { return compare(a, b) == 0 })
}
