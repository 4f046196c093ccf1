package damage

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestNoPushStartsARepositoryAfreshThatHasLostItsPointer(t *testing.T) {
	for name, prepare := range map[string]func(*project){
		"after one push":                   func(*project) {},
		"after two pushes, and no witness": func(p *project) { p.push(p.warm); p.removeWitnesses() },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 1)
			prepare(p)
			p.bucket.remove(t, p.pointer())
			cold := p.cold()
			p.refusesPush(p.warm)
			p.refusesPush(cold)
			mentions(t, fails(t, cold.Command("repo", "create", app)), "damaged")

			mentions(t, p.repair(cold), "Rebuild the pointer", "may hold a push that was never acknowledged")
			p.push(p.warm)
			p.serves(cold, app, p.last())
		})
	}
}

func TestTheOnlyPushToAStoreWithoutWitnessesComesBack(t *testing.T) {
	p := newProject(t, 1)
	p.warm.Stop()
	p.removeWitnesses()
	p.bucket.remove(t, p.pointer())
	patrol(t, p.bucket)
	cold := p.cold()
	mentions(t, fails(t, cold.Command("repo", "check", app)), "not found")
	mentions(t, p.repair(cold), "creation failed or is under way")
	p.serves(cold, app, p.last())
}

func TestARepairChangesNothingUntilItIsConfirmed(t *testing.T) {
	p := newProject(t, 2)
	p.bucket.remove(t, p.pointer())
	// The running node stores the audit entries and the usage of the pushes some seconds later.
	lastingKeys := func() []key {
		return slices.DeleteFunc(keysOf(t, p.bucket), func(k key) bool {
			return strings.HasPrefix(k.name, "audit/") || strings.HasPrefix(k.name, "usage")
		})
	}
	before := lastingKeys()
	mentions(t, p.repair(p.warm, "--dry-run"), "Would do: Rebuild the pointer from change 2", "Nothing was changed")
	mentions(t, fails(t, p.warm.Command("repo", "repair", app)), "Will do: Rebuild the pointer", "--yes")
	fails(t, p.warm.CommandOnTerminal("n\n", "repo", "repair", "--all"))
	if after := lastingKeys(); !slices.Equal(after, before) {
		t.Fatalf("the keys were %v, and are %v", before, after)
	}
	mentions(t, harness.Succeeds(t, p.warm.CommandOnTerminal("y\n", "repo", "repair", "--all")), "repaired")
	p.serves(p.warm, app, p.last())
	mentions(t, p.repair(p.warm), "Nothing is damaged")
}

func TestTheAPIRepairsOnlyByThePlanThatItWasGiven(t *testing.T) {
	p := newProject(t, 2)
	p.bucket.corrupt(t, p.pointer())
	repair := func(body string) harness.Response { return p.warm.API(http.MethodPost, "/repos/"+app+"/repair", body) }
	planned := harness.Decode[api.Repaired](t, repair(`{"dry_run":true}`).Body)
	if refused := repair(`{"plan":"another"}`); refused.Status != http.StatusConflict {
		t.Fatal(refused)
	}
	done := harness.Decode[api.Repaired](t, repair(`{"plan":"`+planned.Plan+`"}`).Body)
	if len(done.Done) != 1 || done.Done[0].Key != p.pointer().name || len(done.Findings) != 0 {
		t.Fatalf("%+v", done)
	}
	p.serves(p.warm, app, p.last())
}

func TestANodeThatSeesThePointerGoBackStopsUntilItIsRepaired(t *testing.T) {
	p := newProject(t, 2)
	putBack := p.savePointer()
	p.push(p.warm)
	putBack()
	mentions(t, p.git.Fails("ls-remote", remote(p.warm, app).GitURL()), "damaged")
	p.refusesPush(p.warm)
	mentions(t, fails(t, p.warm.Command("repo", "check", app)), p.pointer().name, "change 3")

	p.repair(p.warm)
	p.serves(p.warm, app, p.last())
	p.serves(p.cold(), app, p.last())
}

// forkHistory makes two changes with the number 3, as a store that skips a write's condition
// would. The warm node has seen the first. The pointer names the second.
func (p *project) forkHistory() (first, second string) {
	putBack := p.savePointer()
	p.push(p.warm)
	first = p.last()
	putBack()
	p.git.Run("reset", "--hard", "HEAD^")
	p.push(p.cold())
	return first, p.last()
}

// choose has a repair list the manifests that it cannot choose between, and takes the one with a commit.
func (p *project) choose(server *harness.Server, commit string) {
	p.t.Helper()
	listed := fails(p.t, server.Command("repo", "repair", app, "--yes"))
	mentions(p.t, fails(p.t, server.Command("repo", "repair", app, "--yes", "--to", "3")), "several manifests have the number 3")
	match := regexp.MustCompile(`(3-[0-9a-f]+) of [^;]*main=` + commit[:12]).FindStringSubmatch(listed)
	if match == nil {
		p.t.Fatalf("no choice has %s:\n%s", commit, listed)
	}
	p.repair(server, "--to", match[1])
}

func TestARepairDoesNotGuessBetweenTwoManifestsOfOneNumber(t *testing.T) {
	p := newProject(t, 2)
	first, _ := p.forkHistory()
	p.bucket.remove(t, p.pointer())
	cold := p.cold()
	p.choose(cold, first)
	p.serves(cold, app, first)
}

func TestANodeThatSeesThePointerLeaveItsChainStopsUntilSomeoneChooses(t *testing.T) {
	p := newProject(t, 2)
	_, second := p.forkHistory()
	p.refusesPush(p.warm)
	p.choose(p.warm, second)
	p.serves(p.warm, app, second)
}

func TestNothingIsSweptBehindAnOldPointerOnANodeThatSawNothingLater(t *testing.T) {
	p := newProject(t, 1)
	putBack := p.savePointer()
	p.push(p.warm)
	p.push(p.warm)
	p.warm.Stop()
	putBack()
	cold := p.cold()
	mentions(t, fails(t, cold.Command("repo", "check", "--all")), p.pointer().name, "does not descend from change 2")
	p.refusesPush(cold)
	mentions(t, fails(t, cold.Command("repo", "gc", app)), "damaged")
	p.repair(cold)
	p.serves(cold, app, p.last())
}

// One manifest beyond the pointer is also what a push that was cut off leaves.
func TestAPointerThatIsOneChangeBehindIsMovedOnlyOnRequest(t *testing.T) {
	p := newProject(t, 1)
	putBack := p.savePointer()
	p.push(p.warm)
	p.warm.Stop()
	putBack()
	cold := p.cold()
	mentions(t, p.repair(cold), "Nothing is damaged")
	p.serves(cold, app, p.commits[0])
	mentions(t, p.repair(cold, "--to", "2"), "may hold a push that was never acknowledged")
	p.serves(cold, app, p.last())
}

func TestAChoiceOfManifestHoldsBesideABackup(t *testing.T) {
	p := newProject(t, 2)
	backup := p.backUp()
	_, second := p.forkHistory()
	target := p.pointerTarget()
	p.bucket.remove(t, p.pointer())
	cold := p.cold()
	p.repair(cold, "--from", string(backup), "--to", target.String())
	p.serves(cold, app, second)
}

func TestPushesOnAnOldPointerDoNotHideWhatItLeftOut(t *testing.T) {
	p := newProject(t, 1)
	putBack := p.savePointer()
	p.push(p.warm)
	p.push(p.warm)
	leftOut := p.last()
	p.warm.Stop()
	putBack()
	cold := p.cold()
	p.git.Run("reset", "--hard", p.commits[0])
	for range 3 {
		p.push(cold)
	}
	mentions(t, fails(t, cold.Command("repo", "gc", app)), "damaged")
	p.choose(cold, leftOut)
	p.serves(cold, app, leftOut)
}

func TestACopyNamesAnOldPointer(t *testing.T) {
	p := newProject(t, 1)
	putBack := p.savePointer()
	p.push(p.warm)
	p.push(p.warm)
	p.warm.Stop()
	backups := []directory{p.backUp(), directory(filepath.Join(t.TempDir(), "first"))}
	putBack()
	for _, backup := range backups {
		mentions(t, fails(t, p.copyTo(backup)), "Not copied: "+app, "leaves out published changes")
	}
	p.repair(p.cold())
	for _, backup := range backups {
		harness.Succeeds(t, p.copyTo(backup))
		p.serves(serve(t, backup), app, p.last())
	}
}
