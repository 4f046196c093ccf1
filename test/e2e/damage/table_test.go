package damage

import (
	"cmp"
	"flag"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var allOnBucket = flag.Bool("damage.bucket", false, "also remove and corrupt every kind of key on MinIO")

// trial says which keys are removed from one kind of store, and which are corrupted.
type trial struct {
	newSite           func(*testing.T) site
	removes, corrupts func(key) bool
}

// trials cover each way in which damage can reach a node. A store may notice corruption itself, or return the wrong
// bytes as a bucket does. All stores report a missing key alike, but a bucket's service decides what a swap of one does.
func trials() map[string]trial {
	all := func(key) bool { return true }
	none := func(key) bool { return false }
	mutable := func(k key) bool { return k.mutable }
	immutable := func(k key) bool { return !k.mutable }
	onBucket := trial{func(t *testing.T) site { return newBucket(t) }, mutable, none}
	if *allOnBucket {
		onBucket.removes = all
		onBucket.corrupts = all
	}
	return map[string]trial{
		"embedded":    {newDirectory, immutable, all},
		"wrong bytes": {newUncheckedDirectory, none, all},
		"MinIO":       onBucket,
	}
}

func TestEveryKindOfKeyCanBeLostOrCorruptedAndRepaired(t *testing.T) {
	t.Parallel()
	for name, trial := range trials() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newExperiment(t, trial.newSite(t))
			e.expectKnownKinds(t)
			for _, k := range e.keys {
				if !slices.ContainsFunc(kinds, func(row kind) bool { return row.matches(k.name) }) {
					t.Errorf("the table has no row for %s", k.name)
				}
			}
			e.tryEach(t, "remove", true, trial.removes)
			e.tryEach(t, "corrupt", false, trial.corrupts)
		})
	}
}

// tryEach damages the chosen keys one at a time, except that it damages the disposable ones together.
func (e *experiment) tryEach(t *testing.T, verb string, remove bool, chosen func(key) bool) {
	var disposable []kind
	for _, row := range kinds {
		switch {
		case !chosen(row.keyIn(t, e.sample)):
		case row.isDisposable():
			disposable = append(disposable, row)
		default:
			t.Run(verb+"/"+row.String(), func(t *testing.T) { e.try(t, remove, row) })
		}
	}
	if len(disposable) > 0 {
		t.Run(verb+"/all disposable keys", func(t *testing.T) { e.try(t, remove, disposable...) })
	}
}

// experiment compares a damaged sample with what the same steps do to the whole one.
type experiment struct {
	*sample
	site    site
	restore func(*testing.T)

	whole answers
	// kept are the keys that upkeep leaves in the whole sample.
	kept []key
}

func newExperiment(t *testing.T, s site) *experiment {
	e := &experiment{sample: newSample(t, s), site: s}
	e.restore = s.save(t)
	server := e.serve(t)
	e.whole = e.askAll(t, server)
	for question, answer := range e.whole {
		if answer.failed {
			t.Fatalf("%s, with no damage: %s", question, answer.text)
		}
	}
	run(t, server, "repo", "check", "--all")
	left := e.sweep(t, server)
	e.kept = slices.DeleteFunc(slices.Clone(e.keys), func(k key) bool { return !slices.Contains(left, k) })
	return e
}

func (e *experiment) serve(t *testing.T) *harness.Server {
	return serve(t, e.site, "--ssh-listen", "127.0.0.1:0")
}

// sweep stops the server after it has deleted all that it will, and returns the keys that are left.
func (e *experiment) sweep(t *testing.T, server *harness.Server) []key {
	// The server may refuse, since the store may be damaged.
	server.API(http.MethodPost, "/repos/"+source+"/gc", `{"retain":"0s"}`)
	server.API(http.MethodPost, "/repos/"+app+"/gc", "{}")
	server.Stop()
	patrol(t, e.site)
	return keysOf(t, e.site)
}

// try damages a key of each row. The rows must be alike in what may fail, and in their repair.
func (e *experiment) try(t *testing.T, remove bool, rows ...kind) {
	e.restore(t)
	var damaged []key
	for _, row := range rows {
		k := row.keyIn(t, e.sample)
		damaged = append(damaged, k)
		if remove {
			e.site.remove(t, k)
		} else {
			e.site.corrupt(t, k)
		}
	}

	row := rows[0]
	server := e.serve(t)
	e.expectNoWrongAnswer(t, server, row)
	check := server.Command("repo", "check", "--all")
	if remove && row.optional {
		harness.Succeeds(t, check)
	} else {
		for _, k := range damaged {
			mentions(t, fails(t, check), k.name)
		}
	}
	left := e.sweep(t, server)
	for _, k := range e.kept {
		if !slices.Contains(damaged, k) && !slices.Contains(left, k) {
			t.Errorf("%s was deleted", k.name)
		}
	}

	server = e.runRepair(t, row)
	e.expectWhole(t, server)
}

func (e *experiment) expectNoWrongAnswer(t *testing.T, server *harness.Server, row kind) {
	got := e.askAll(t, server)
	for _, question := range got.differences(e.whole) {
		answer := got[question]
		pattern, allowed := row.mayAnswer[question]
		switch {
		case answer.failed && startsWithAny(question, row.mayFail):
			mentions(t, answer.text, "damaged", "refkeeper repo repair")
		case !allowed || !regexp.MustCompile(pattern).MatchString(answer.text):
			t.Errorf("%s: got %.300s, want %.300s", question, answer.text, e.whole[question].text)
		}
	}
}

// runRepair runs the manual's command, and returns a new node that has seen nothing else.
func (e *experiment) runRepair(t *testing.T, row kind) *harness.Server {
	var server *harness.Server
	if row.repair == resetAdmin {
		o := e.site.options()
		o.OwnToken, o.Args = true, []string{"--reset-admin-token", "--no-webhooks"}
		server = harness.Start(t, o)
		run(t, server, "repo", "list")
	} else {
		server = e.serve(t)
		command := strings.NewReplacer("NAME", cmp.Or(row.repaired, row.of), "BACKUP", e.backup)
		args := strings.Fields(row.repair + " --yes")
		for i, arg := range args {
			args[i] = command.Replace(arg)
		}
		run(t, server, args...)
	}
	server.Stop()
	return e.serve(t)
}

// expectWhole calls the API, since starting a command for each step would take most of the test's time.
func (e *experiment) expectWhole(t *testing.T, server *harness.Server) {
	checks := harness.Decode[[]api.Checked](t, server.API(http.MethodPost, "/check", "").Body)
	if len(checks) == 0 || slices.ContainsFunc(checks, func(c api.Checked) bool { return len(c.Problems) > 0 }) {
		t.Errorf("the check after the repair: %+v", checks)
	}
	got := e.askAll(t, server)
	for _, question := range got.differences(e.whole) {
		t.Errorf("%s, after the repair: got %.600s, want %.600s", question, got[question].text, e.whole[question].text)
	}
	if response := server.API(http.MethodPost, "/repos/"+gone+"/undelete", "{}"); response.Status >= http.StatusBadRequest {
		t.Errorf("undelete: %v", response)
	}
}
