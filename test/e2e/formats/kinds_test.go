package formats

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/store/local"
)

// A new kind of key goes here, and then needs a new set of fixtures. These are the kinds of format 1, since format 2
// has no fixtures yet.
const (
	everywhere = `^format$ ^names/ /pointer$ /manifests/ /packs/ /indexes/ /bitmaps/ /refs/ /journals/ /pins/
		/inheritances/ /lfs/.*/0$ /lfs/.*-purged$ /lfs-holds/ /lfs-locks/ ^settings/retention$ ^settings/ssh-host-key$
		^access/admin$ ^access/tokens/ ^access/keys/ ^access/revoked/ ^access/revocations$
		^webhooks/hooks/ ^webhooks/index/ ^webhooks/news$ ^copy/state$ ^copy/receipts/
		^witnesses/ /pin-witnesses/ /lfs-hold-witnesses/ /lfs/.*-purged-witness$ ^access/duplicates/ ^webhooks/duplicates/
		^settings/ssh-other-host-keys$ ^access/signing-key$ ^access/sessions/admin$ ^access/sessions/\w{64}$`
	inABucket = `/turns$`
	inTheTier = `/cluster/roster$ /cluster/tier$ /cluster/guests/ /cluster/logs/tier- /cluster/logs/\w{16}$`
)

func TestTheFixturesHoldEveryKindOfKey(t *testing.T) {
	keys := map[kind][]string{}
	for _, path := range fixtures(t) {
		files, want := openFixture(t, path)
		keys[kindOf(path)] = slices.Concat(keys[kindOf(path)], want.Keys, filesIn(t, files)) // A node lists nothing of its cluster.
	}
	for k, more := range map[kind]string{embedded: "", bucket: inABucket, tier: inTheTier} {
		for pattern := range strings.FieldsSeq(everywhere + " " + more) {
			if !slices.ContainsFunc(keys[k], regexp.MustCompile(pattern).MatchString) {
				t.Errorf("no %s fixture has a key like %s", k, pattern)
			}
		}
	}
}

func TestTheFixturesWereCutOffMidway(t *testing.T) {
	for _, path := range fixtures(t) {
		files, want := openFixture(t, path)
		switch kindOf(path) {
		case embedded:
			dir := t.TempDir()
			must(t, os.CopyFS(dir, files))
			if r, err := local.Inspect(filepath.Join(dir, "store")); err != nil || r.CleanShutdown || r.ReplayBytes == 0 || r.LargeValues == 0 {
				t.Errorf("%s needs a log to replay and a large value: %+v, %v", path, r, err)
			}
		case tier:
			if !slices.ContainsFunc(want.Keys, func(key string) bool {
				_, err := fs.Stat(files, "bucket/immutable/"+key)
				return strings.Contains(key, "/manifests/") && err != nil
			}) {
				t.Errorf("the bucket of %s has every manifest, so nothing is undrained", path)
			}
		}
	}
}
