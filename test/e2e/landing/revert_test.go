package landing

import (
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// pushAs commits a script's changes on start, and pushes them to a ref with a user's token. Every commit has the same author.
func (p project) pushAs(user, ref, start string, scripts ...string) string {
	p.t.Helper()
	p.git.Run("checkout", "--quiet", "--detach", start)
	for _, script := range scripts {
		p.commit(user+" "+strings.Fields(script)[1], script)
	}
	p.git.Run("push", p.as(user, "").remote.GitURL(), "HEAD:"+ref)
	return p.git.Run("rev-parse", "HEAD")
}

// files returns the names in main's root directory.
func (p project) files() string {
	p.t.Helper()
	return strings.Join(strings.Fields(p.git.Run("ls-tree", "--name-only", p.main())), " ")
}

func (p project) revert(r api.NewRevert) api.Picked {
	p.t.Helper()
	return must(p.api.Revert(p.t.Context(), p.remote.Name, r))(p.t)
}

func TestRevertAndCherryPick(t *testing.T) {
	p := sharedProject(t)
	first := p.branch("main", p.base, "sed -i s/'line 1\\.'/first/ lines")
	second := p.branch("main", first, "sed -i s/first/second/ lines")
	later := p.branch("main", second, "sed -i s/'line 99\\.'/later/ lines")

	_, err := p.api.Revert(t.Context(), p.remote.Name, api.NewRevert{Commits: []string{first}})
	equal(t, "the conflict", refused(t, err, "conflict", "lines"), []string{"lines"})
	contains(t, harness.Succeeds(t, p.server.Command("repo", "revert", p.remote.Name, first, second[:8], "--dry-run")), second+"\n"+first, "Nothing was changed")
	equal(t, "main", p.main(), later)

	request := api.NewRevert{Commits: []string{first, second}}
	undone := p.revert(request)
	equal(t, "the order", undone.Commits, []string{second, first})
	equal(t, "what stays", p.git.Run("diff", p.base, p.main(), "--shortstat"), "1 file changed, 1 insertion(+), 1 deletion(-)")
	equal(t, "the message", undone.Commit.Message, "Revert \"main 1\"\n\nThis reverts commit "+first+".\n")

	harness.Succeeds(t, p.server.Command("repo", "cherry-pick", p.remote.Name, first, second))
	equal(t, "the tree", p.git.Run("rev-parse", p.main()+"^{tree}"), p.git.Run("rev-parse", later+"^{tree}"))
	equal(t, "a repeat", p.revert(request).Repeated, true)
	equal(t, "the commits", len(p.subjects()), 7)

	p.branch("release", p.base)
	equal(t, "the first commit undone", p.revert(api.NewRevert{Commits: []string{p.base}, Target: "release"}).Commit.Tree, p.remote.Format.EmptyTree().String())
	p.git.Clone(p.remote).Run("fsck", "--strict")
}

func TestRevertByUserGoesByTheLog(t *testing.T) {
	p := sharedProject(t)
	lead := p.as("lead", "")
	first := p.pushAs("rogue", "refs/heads/main", p.base, "touch rogue-pushed", "touch rogue-again")
	p.pushAs("good", "refs/land/main", p.base, "touch good-landed")
	p.pushAs("rogue", "refs/land/main", p.base, "touch rogue-landed")
	must(p.as("rogue", "").api.CreateCommit(t.Context(), p.remote.Name, p.addFile("rogue-api")))(t)
	for _, strategy := range []string{"merge", "squash", "rebase"} {
		p.pushAs("rogue", "refs/heads/alone-"+strategy, p.base, "touch rogue-alone-"+strategy)
		lead.merge(api.NewMerge{Source: "alone-" + strategy, Strategy: strategy})

		shared := p.pushAs("rogue", "refs/heads/shared-"+strategy, p.base, "touch rogue-shared-"+strategy)
		p.pushAs("good", "refs/heads/shared-"+strategy, shared, "touch good-shared-"+strategy)
		lead.merge(api.NewMerge{Source: "shared-" + strategy, Strategy: strategy})
	}
	// A merge of others' work, which hides a change of its own.
	p.pushAs("rogue", "refs/heads/main", p.base, "touch rogue-before-merge", "git merge --no-commit "+p.main()+"; touch rogue-in-merge")
	p.pushAs("good", "refs/heads/main", p.main(), "touch good-last")

	// A message proves nothing, and a repack drops the originals of what was rebased or squashed.
	p.git.Run("commit", "--allow-empty", "-m", "Nothing", "-m", "This reverts commit "+first+".")
	p.git.Run("push", "origin", "HEAD:main")
	must(p.api.PruneRefs(t.Context(), p.remote.Name, api.Prune{Ref: "*"}))(t)
	harness.Succeeds(t, p.server.Command("repo", "compact", p.remote.Name, "--full"))

	equal(t, "what the lead brought", p.revert(api.NewRevert{User: "lead"}).Commits, []string{})
	undone := p.revert(api.NewRevert{User: "rogue"})
	equal(t, "the files", p.files(), "dir good-landed good-last good-shared-merge good-shared-rebase good-shared-squash lines")
	equal(t, "a second run", p.revert(api.NewRevert{User: "rogue"}).Update.New, undone.Update.New)

	early := p.pushAs("rogue", "refs/land/main", p.base, "touch rogue-early")
	time.Sleep(2 * time.Millisecond) // The log's times are in milliseconds.
	since := time.Now()
	p.pushAs("good", "refs/heads/on-early", early, "touch good-on-early")
	lead.merge(api.NewMerge{Source: "on-early", Strategy: "squash"})
	late := p.pushAs("rogue", "refs/heads/main", p.main(), "touch rogue-late")
	equal(t, "since a time", p.revert(api.NewRevert{User: "rogue", Since: since}).Commits, []string{late})
	contains(t, p.files(), "rogue-early")

	must(p.api.GC(t.Context(), p.remote.Name, api.GC{Retain: "0s"}))(t)
	_, err := p.api.Revert(t.Context(), p.remote.Name, api.NewRevert{User: "good", Since: since})
	refused(t, err, "not_retained", "begins at")
}

func TestARevertPassesAGateThroughANewBranch(t *testing.T) {
	p := sharedProject(t)
	p.pushAs("rogue", "refs/heads/main", p.base, "touch rogue-file")
	must(p.api.Protect(t.Context(), p.remote.Name, api.Rule{Ref: "main", RequireChecks: []api.RequiredCheck{{Name: "test", User: "ci"}}}))(t)
	_, err := p.api.Revert(t.Context(), p.remote.Name, api.NewRevert{User: "rogue"})
	refused(t, err, "protected", "new branch")

	harness.Succeeds(t, p.server.Command("repo", "revert", p.remote.Name, "--user", "rogue", "--since", "1h ago", "--new-branch", "undo"))
	equal(t, "a repeat", p.revert(api.NewRevert{User: "rogue", NewBranch: "undo"}).Repeated, true)
	_, err = p.api.Revert(t.Context(), p.remote.Name, api.NewRevert{User: "rogue", NewBranch: "undo", Key: "other"})
	refused(t, err, "exists", "refs/heads/undo")
	must(p.as("ci", "").api.ReportCheck(t.Context(), p.remote.Name, "undo", api.NewCheck{Name: "test", State: "success"}))(t)
	p.merge(api.NewMerge{Source: "undo", Strategy: "ff"})
	equal(t, "the files", p.files(), "dir lines")
}

func TestARepeatedRevertDoesNotUndoTheUndo(t *testing.T) {
	p := sharedProject(t)
	p.branch("main", p.base, "touch bad")
	for _, key := range []string{"", "key"} {
		request := api.NewRevert{Commits: []string{"main"}, Key: key}
		first := p.revert(request)
		if key != "" {
			p.branch("main", p.main(), "touch later")
		}
		repeat := p.revert(request)
		equal(t, "a repeat with the key "+key, []bool{repeat.Repeated, repeat.Update == first.Update}, []bool{true, true})
	}

	agent := p.as("agent", "")
	must(agent.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(1, "mine")))(t)
	equal(t, "the agent's own undo", len(agent.revert(api.NewRevert{User: "agent"}).Commits), 1)
	must(p.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(1, "theirs")))(t)
	tip := p.main()
	equal(t, "what is left to undo", agent.revert(api.NewRevert{User: "agent"}).Update.New, tip)

	// Undoing someone else's work is a change like any other.
	agent.revert(api.NewRevert{Commits: []string{tip}})
	p.revert(api.NewRevert{User: "agent"})
	equal(t, "the difference", p.git.Run("diff", tip, p.main()), "")
}
