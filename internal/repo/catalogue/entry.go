// Package catalogue keeps the index from which repositories are listed, in a store of format 2.
//
// An entry is an empty immutable key, catalogue/SET/OWNER/NAME--ID-SEQ. It says that change SEQ put the repository
// ID into a set, under that name. These are the sets:
//
//	live                      the live repositories
//	public                    those of them that are public
//	named/HASH                those that have one NAME, whatever their owner
//	deleted                   the deleted repositories that still have their content
//	forks/SOURCE/by-name      the live forks of SOURCE
//	forks/SOURCE/by-id/FORK   the same forks, in order of id
//	forks/SOURCE/public/FORK  those of them that are public, in order of id
//
// An entry is stored before the swap that makes it true, and is removed after the swap that makes it false. So the
// catalogue is a superset: it says where to look, and a repository's manifest decides what is listed and to whom.
//
// A change that puts a repository back into a set stores a new key, since SEQ differs. So an entry that a published
// change has made false stays false, and removing it cannot lose a race, however late the removal arrives.
//
// The catalogue may be used only while the key catalogue/complete exists. An upgraded or copied store lacks that
// key until the catalogue has been rebuilt.
package catalogue

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Set is the prefix of the keys of one set of repositories.
type Set string

// Live and Deleted together have every repository that has content.
const (
	Live    Set = keys.CataloguePrefix + "live/"
	Deleted Set = keys.CataloguePrefix + "deleted/"

	public Set = keys.CataloguePrefix + "public/"
)

// named returns the set for the second part of a name. A hash stands for it, since the key could otherwise be too long.
func named(part string) Set {
	return Set(fmt.Sprintf("%snamed/%.8x/", keys.CataloguePrefix, sha256.Sum256([]byte(part))))
}

// forkSets are the sets of one source's forks. byID and public have a set for each fork.
type forkSets struct{ byName, byID, public Set }

func forksOf(source manifest.RepoID) forkSets {
	prefix := Set(keys.CataloguePrefix + "forks/" + short(source))
	return forkSets{byName: prefix + "/by-name/", byID: prefix + "/by-id/", public: prefix + "/public/"}
}

func (s Set) of(fork manifest.RepoID) Set { return s + Set(short(fork)) + "/" }

// short returns the first digits of an id, since the key could otherwise be too long. Ids are random, so it sorts as
// they do.
func short(id manifest.RepoID) string { return id.String()[:15] }

// Keys must sort as their names do, so what ends a name must sort before every character of a longer name.
const (
	nameEnd     = "--"
	pastNameEnd = "-." // This sorts after the entries of a name, and before those of any later name.
)

// These convert a name to its form in a key and back, and keep the order of names. No character of a key sorts before
// "-", so a dash is escaped to make room for nameEnd.
//
// The other two escapes are for MinIO. It refuses a prefix that ends in "/.". And if a listing starts within the
// directory "a" while there is a directory "a-b", it counts the keys of "a-b" against the limit, and may end too early.
// So no owner's directory may have a name that begins with another's.
var (
	escape   = strings.NewReplacer("-", "-_", ".", ".0", "/", "._/")
	unescape = strings.NewReplacer("-_", "-", ".0", ".", "._/", "/")
)

// from returns the prefix of the keys of the names that begin with the given text.
func (s Set) from(text string) string { return string(s) + escape.Replace(text) }

// Member is a repository in a set.
type Member struct {
	Set Set
	// Name is OWNER/NAME in lower case.
	Name string
	ID   manifest.RepoID
}

// Prefix begins the keys of all entries of the member.
func (m Member) Prefix() string { return m.Set.from(m.Name) + nameEnd + m.ID.String() + "-" }

// Entry is a key of the catalogue.
type Entry struct {
	Member
	// Seq is the change that stored the entry, or the repository's newest one when the entry was mended.
	Seq uint64
}

// Key is where the entry is stored.
func (e Entry) Key() string { return e.Prefix() + strconv.FormatUint(e.Seq, 10) }

func parseEntry(key string) (e Entry, ok bool) {
	parts := strings.Split(key, "/")
	if len(parts) < 4 {
		return e, false
	}
	nameStart := len(parts) - 2
	name, rest, _ := strings.Cut(strings.Join(parts[nameStart:], "/"), nameEnd)
	id, seq, _ := strings.Cut(rest, "-")
	e.Set = Set(strings.Join(parts[:nameStart], "/") + "/")
	e.Name = unescape.Replace(name)
	e.Seq, _ = strconv.ParseUint(seq, 10, 64)
	_ = e.ID.UnmarshalText([]byte(id))
	return e, e.Key() == key // This is also false if a part could not be parsed.
}

// Members returns one Member for each set that a repository belongs to in the given state.
func Members(id manifest.RepoID, state *manifest.Manifest) []Member {
	switch {
	case state.Seq == 0 || state.Name == "" || state.Tombstone.Emptied:
		return nil
	case state.Deleted():
		return []Member{{Deleted, strings.ToLower(state.Name), id}}
	}
	members := NamedMembers(id, state.Name)
	add := func(set Set) { members = append(members, Member{set, strings.ToLower(state.Name), id}) }
	if state.Public {
		add(public)
	}
	if source := state.Origin.Repo; source != (manifest.RepoID{}) {
		forks := forksOf(source)
		add(forks.byName)
		add(forks.byID.of(id))
		if state.Public {
			add(forks.public.of(id))
		}
	}
	return members
}

// NamedMembers returns the sets of a live repository of which nothing but the name is known.
func NamedMembers(id manifest.RepoID, name string) []Member {
	name = strings.ToLower(name)
	_, part, _ := strings.Cut(name, "/")
	return []Member{{Live, name, id}, {named(part), name, id}}
}

// PossibleMembers returns the sets that a repository may have belonged to under the name that it has in a state.
func PossibleMembers(id manifest.RepoID, state *manifest.Manifest) []Member {
	live := manifest.Manifest{Seq: state.Seq, Name: state.Name, Origin: state.Origin, Public: true}
	deleted := live
	deleted.Tombstone.Time = 1
	return slices.Concat(Members(id, &live), Members(id, &deleted))
}

// Changes returns the sets that a repository joins and leaves when it goes from one state to the next.
func Changes(id manifest.RepoID, base, next *manifest.Manifest) (joined, left []Member) {
	unchanged := base.Live() && next.Live() && base.Name == next.Name && base.Public == next.Public && base.Origin.Repo == next.Origin.Repo
	if unchanged {
		return nil, nil
	}
	before := Members(id, base)
	after := Members(id, next)
	return without(after, before), without(before, after)
}

func without(members, others []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return slices.Contains(others, m) })
}

// Compare takes entries of one repository and a state that it has published. It returns the sets of that state that
// have no entry, and the entries that will never be needed again. It ignores the entries of later changes, which may
// be on their way to a swap.
func Compare(id manifest.RepoID, state *manifest.Manifest, stored []Entry) (missing []Member, stale []Entry) {
	members := Members(id, state)
	newest := map[Member]uint64{}
	for _, e := range stored {
		if e.Seq <= state.Seq {
			newest[e.Member] = max(newest[e.Member], e.Seq)
		}
	}
	for _, e := range stored {
		if e.Seq <= state.Seq && (e.Seq < newest[e.Member] || !slices.Contains(members, e.Member)) {
			stale = append(stale, e)
		}
	}
	for _, m := range members {
		if _, found := newest[m]; !found {
			missing = append(missing, m)
		}
	}
	return missing, stale
}
