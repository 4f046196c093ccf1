package catalogue

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

func TestTheLongestNameMakesKeysThatEveryStoreTakes(t *testing.T) {
	const maxPartInMinIO = 255
	dashes := strings.Repeat("-", 100)
	state := &manifest.Manifest{Seq: 1, Name: dashes + "/" + dashes, Origin: manifest.Origin{Repo: source}}
	members := PossibleMembers(manifest.NewRepoID(), state)
	if len(members) != 7 {
		t.Fatalf("there are %d sets", len(members))
	}
	for _, m := range members {
		entry := Entry{m, math.MaxInt64}
		key := entry.Key()
		if err := store.CheckKey(key); err != nil || len(key)-strings.LastIndex(key, "/")-1 > maxPartInMinIO {
			t.Errorf("%s: %v", key, err)
		}
		if parsed, ok := parseEntry(key); !ok || parsed != entry {
			t.Errorf("%s was read as %+v", key, parsed)
		}
	}
}

func TestCompareLeavesTheEntriesOfLaterChangesAlone(t *testing.T) {
	id := manifest.NewRepoID()
	members := NamedMembers(id, "team/app")
	live, isPublic := members[0], Member{public, "team/app", id}
	stored := []Entry{{live, 1}, {live, 4}, {isPublic, 2}, {isPublic, 5}, {isPublic, 6}, {members[1], 6}}
	missing, stale := Compare(id, &manifest.Manifest{Seq: 5, Name: "Team/App"}, stored)
	if !slices.Equal(missing, members[1:]) || !slices.Equal(stale, []Entry{{live, 1}, {isPublic, 2}, {isPublic, 5}}) {
		t.Errorf("%v are missing, and %v are stale", missing, stale)
	}
}

// The comment on escape says what MinIO does with other keys.
func TestNoDirectoryBeginsWithAnotherAndNoPrefixEndsInADot(t *testing.T) {
	var directories []string
	for _, owner := range []string{"a", "a-", "a-b", "a.", "a.b", "a._", "a.0", "a0", "a_"} {
		directories = append(directories, strings.TrimSuffix(Live.from(owner+"/"), "/"))
	}
	if outer := disjoint(directories); len(outer) != len(directories) {
		t.Errorf("of %q, only %q begin with no other", directories, outer)
	}
	for _, literal := range []string{".", "..", "team/.", "team/..", "../x"} {
		if err := store.CheckKey(Live.from(literal)); err != nil {
			t.Error(err)
		}
	}
}
