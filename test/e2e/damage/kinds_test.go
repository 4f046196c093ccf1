package damage

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// The commands that the manual gives.
const (
	repairOne     = "repo repair NAME"
	repairOneFrom = "repo repair NAME --from BACKUP"
	repairAll     = "repo repair --all"
	repairAllFrom = "repo repair --all --from BACKUP"
	resetAdmin    = "serve --reset-admin-token"
)

// kind is one kind of key, in one role.
type kind struct {
	// pattern is the key as the manual writes it. A word in capitals stands for any text.
	pattern string
	// role tells the rows of one pattern apart.
	role string
	// of is the repository that owns the key. repaired is the NAME in the repair command, if that is another
	// repository.
	of, repaired string
	// pick chooses among the repository's keys of the pattern. By default it is the first.
	pick func(*sample) string
	// mayFail are the questions, by prefix, that may fail until the key is repaired.
	mayFail []string
	// mayAnswer has patterns for the answers that other questions may get until then.
	mayAnswer map[string]string
	repair    string
	// optional is set if nothing depends on the key, so that its absence is no damage.
	optional bool
}

// noObject matches the answers to a download of an LFS object that is missing or damaged.
const noObject = "^(404|" + cutOff + ")$"

var kinds = []kind{
	{pattern: "repos/ID/pointer", of: app, mayFail: []string{app}, repair: repairOne},
	{pattern: "repos/ID/pointer", role: "of a fork", of: fork, mayFail: []string{fork}, repair: repairOne},
	{pattern: "repos/ID/pointer", role: "of a fork's source", of: source, repair: repairOne},
	{pattern: "repos/ID/pointer", role: "of a deleted repository", of: gone, repair: repairOne},
	{pattern: "names/OWNER/NAME", of: app, pick: func(*sample) string { return "names/" + app }, mayFail: []string{app}, repair: repairOne},
	{pattern: "repos/ID/manifests/…", role: "the newest", of: fork, pick: newestManifest(fork), mayFail: []string{fork}, repair: repairOneFrom},
	{pattern: "repos/ID/manifests/…", role: "an older one", of: app, pick: parentManifest(app), mayFail: []string{app + " log", app + " webhooks"}, repair: repairOneFrom},
	{pattern: "repos/ID/manifests/…", role: "pinned", of: source, repaired: fork, pick: pinnedManifest, repair: repairOneFrom},
	{pattern: "repos/ID/packs/…", of: app, pick: current(app, manifest.KindPack), mayFail: []string{app + " clone", app + " file"}, repair: repairOneFrom},
	{pattern: "repos/ID/packs/…", role: "shared with a fork", of: source, repaired: fork, mayFail: []string{fork + " clone", fork + " file"}, repair: repairOneFrom},
	{pattern: "repos/ID/packs/…", role: "of an earlier state", of: app, pick: superseded(app, manifest.KindPack), repair: repairOneFrom},
	{pattern: "repos/ID/refs/…", of: app, pick: current(app, manifest.KindTable), mayFail: []string{app + " clone", app + " file"}, repair: repairOneFrom},
	{pattern: "repos/ID/journals/…", of: app, mayFail: []string{app + " log"}, repair: repairOneFrom},
	{pattern: "repos/ID/indexes/…", of: app, pick: current(app, manifest.KindIndex), repair: repairOne},
	{pattern: "repos/ID/bitmaps/…", of: app, repair: repairOne},
	{pattern: "repos/ID/graphs/…", of: app, repair: repairOne},
	{pattern: "repos/ID/orders/…", of: big, repair: repairOne},
	{pattern: "repos/ID/blocks/…", of: big, repair: repairOne},
	{pattern: "repos/ID/pins/…", of: source, repaired: fork, repair: repairOne},
	{pattern: "repos/ID/pin-witnesses/…", of: source, repaired: fork, repair: repairOne, optional: true},

	{pattern: "repos/ID/lfs/OID/GENERATION", of: app, mayAnswer: map[string]string{app + " LFS " + largeFile: noObject}, repair: repairOneFrom},
	{pattern: "repos/ID/lfs/OID/GENERATION", role: "inherited", of: source, repaired: fork, mayAnswer: map[string]string{fork + " LFS " + inheritedFile: noObject}, repair: repairOneFrom},
	{pattern: "repos/ID/lfs/OID/GENERATION-purged", of: app, repair: repairOne},
	{pattern: "repos/ID/lfs/OID/GENERATION-purged-witness", of: app, repair: repairOne, optional: true},
	{pattern: "repos/ID/inheritances/…", of: fork, mayFail: []string{fork + " LFS"}, repair: repairOneFrom},
	{pattern: "repos/ID/lfs-holds/…", of: source, repaired: fork, repair: repairOne},
	{pattern: "repos/ID/lfs-hold-witnesses/…", of: source, repaired: fork, repair: repairOne, optional: true},
	{pattern: "repos/ID/lfs-locks/…", of: app, mayFail: []string{app + " locks"}, repair: repairOneFrom},

	{pattern: "format", repair: repairAll},
	{pattern: "settings/retention", repair: repairAllFrom},
	{pattern: "settings/ssh-host-key", mayAnswer: map[string]string{"host key": "^$", "other host keys": "^$"}, repair: repairAllFrom},
	{pattern: "settings/ssh-other-host-keys", mayAnswer: map[string]string{"other host keys": "^$"}, repair: repairAllFrom},
	{pattern: "access/admin", repair: resetAdmin},
	{pattern: "access/tokens/…", repair: repairAll},
	{pattern: "access/revoked/…", repair: repairAll},
	{pattern: "access/revocations", repair: repairAll},
	{pattern: "access/duplicates/…", role: "of a token", pick: first("access/duplicates/tokens/"), repair: repairAll, optional: true},
	{pattern: "access/duplicates/…", role: "of a revocation", pick: first("access/duplicates/revoked/"), repair: repairAll, optional: true},
	{pattern: "access/keys/…", mayAnswer: map[string]string{"keys": `"keys":\[\]`}, repair: repairAllFrom},
	{pattern: "access/people/…", pick: first("access/people/users/"), repair: repairAll},
	{pattern: "access/people-index/…", pick: first("access/people-index/members/"), repair: repairAll},
	{pattern: "settings/quotas", repair: repairAllFrom},
	{pattern: "webhooks/hooks/…", mayAnswer: map[string]string{app + " webhooks": `"state":"damaged"`}, repair: repairAllFrom},
	{pattern: "webhooks/index/…", repair: repairAll},
	{pattern: "webhooks/duplicates/…", repair: repairAll, optional: true},
	{pattern: "webhooks/news", repair: repairAll},

	{pattern: "witnesses/…", role: "of a pointer", pick: func(m *sample) string { return "witnesses/" + m.states[app].Repo.PointerKey() }, repair: repairAll, optional: true},
	{pattern: "catalogue/…", pick: first("catalogue/complete"), repair: repairAll, optional: true},
	{pattern: "access/index/…", pick: first("access/index/complete"), repair: repairAll, optional: true},
	{pattern: "usage/…", repair: repairAll, optional: true},
	{pattern: "usage-lists/…", repair: repairAll, optional: true},
	{pattern: "audit/segments/…", repair: repairAll, optional: true},
	{pattern: "audit/checked/ID", repair: repairAll, optional: true},
	{pattern: "upkeep/patrol/…", repair: repairAll, optional: true},
	{pattern: "forks/expiries/…", repair: repairAll, optional: true},
	{pattern: "repos/ID/turns", of: app, repair: repairAll, optional: true},
	{pattern: "repos/ID/unborn", repair: repairAll, optional: true},
	{pattern: "upkeep/clock", repair: repairAll, optional: true},
	{pattern: "access/signing-key", repair: repairAll, optional: true},
	{pattern: "access/sessions/…", repair: repairAll, optional: true},
	{pattern: "copy/state", repair: repairAll, optional: true},
	{pattern: "copy/receipts/…", repair: repairAll, optional: true},
}

// isDisposable reports whether nothing depends on the key, and it belongs to the store as a whole.
func (k kind) isDisposable() bool { return k.optional && k.repair == repairAll }

func (k kind) String() string {
	return strings.TrimSpace(strings.NewReplacer("repos/ID/", "", "/…", "", "/", " ").Replace(k.pattern) + " " + k.role)
}

func (k kind) matches(name string) bool {
	expression := strings.NewReplacer("…", ".+", "GENERATION", "[0-9]+").Replace(k.pattern)
	expression = regexp.MustCompile(`[A-Z]+`).ReplaceAllString(expression, "[^/]+")
	return regexp.MustCompile("^" + expression + "$").MatchString(name)
}

// keyIn returns the one key of the sample that the row damages.
func (k kind) keyIn(t *testing.T, m *sample) key {
	prefix := ""
	switch {
	case k.pick != nil:
		prefix = k.pick(m)
	case k.of != "":
		prefix = m.states[k.of].Repo.Prefix()
	}
	for _, candidate := range m.keys {
		if k.matches(candidate.name) && strings.HasPrefix(candidate.name, prefix) {
			return candidate
		}
	}
	t.Fatalf("the sample has no key %s that begins with %q", k.pattern, prefix)
	return key{}
}

func first(prefix string) func(*sample) string {
	return func(*sample) string { return prefix }
}

func newestManifest(name string) func(*sample) string {
	return func(m *sample) string { return m.states[name].Link.Key(m.states[name].Repo) }
}

func parentManifest(name string) func(*sample) string {
	return func(m *sample) string { return m.states[name].Ancestors[0].Key(m.states[name].Repo) }
}

func pinnedManifest(m *sample) string {
	origin := m.states[fork].Origin
	return origin.Manifest.Key(origin.Repo)
}

func current(name string, of manifest.Kind) func(*sample) string {
	return func(m *sample) string {
		values := m.states[name].Values()
		return values[slices.IndexFunc(values, func(v manifest.Value) bool { return v.Kind == of })].Key()
	}
}

// superseded picks a value that the current state does not name.
func superseded(name string, of manifest.Kind) func(*sample) string {
	return func(m *sample) string {
		state := m.states[name]
		for _, k := range m.keys {
			isCurrent := slices.ContainsFunc(state.Values(), func(v manifest.Value) bool { return v.Key() == k.name })
			if !isCurrent && strings.HasPrefix(k.name, state.Repo.Prefix()+string(of)) {
				return k.name
			}
		}
		return "no superseded value"
	}
}

func TestTheManualHasEachKindWithItsRepair(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operate/damage.md")
	must(t, err)
	lines := strings.Split(string(page), "\n")
	for _, k := range kinds {
		documents := func(line string) bool {
			cells := strings.Split(line, " | ")
			return len(cells) == 3 && strings.Contains(cells[0], "`"+k.pattern+"`") && strings.HasPrefix(cells[2], "`"+k.repair+"`")
		}
		if !slices.ContainsFunc(lines, documents) {
			t.Errorf("docs/operate/damage.md has no row for `%s` whose repair is `%s`", k.pattern, k.repair)
		}
	}
}
