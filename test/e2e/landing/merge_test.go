package landing

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestEachStrategyGivesTheTreeOfMergeTree(t *testing.T) {
	t.Parallel()
	for _, f := range gittest.Formats() {
		t.Run(string(f), func(t *testing.T) {
			p := newProject(t, harness.Shared(t), f)
			tip := p.branch("main", p.base, "sed -i s/'line 1\\.'/ours/ lines; git mv dir/a dir/b")
			source := p.branch("topic", p.base, "sed -i s/'line 99\\.'/theirs/ lines", "echo more >>dir/a", "echo new >new")
			tree := p.git.Run("merge-tree", "--write-tree", tip, source)
			for strategy, history := range map[string]string{
				"merge":  "Merge topic into merge|main 1",
				"squash": "Squash 3 commits of topic|main 1",
				"rebase": "topic 3|topic 2|topic 1|main 1",
			} {
				p.git.Run("push", "origin", tip+":refs/heads/"+strategy)
				landed := p.merge(api.NewMerge{Source: "topic", Target: strategy, Strategy: strategy})
				equal(t, strategy, landed.Update, api.Update{Ref: "refs/heads/" + strategy, Old: tip, New: landed.Commit.ID})
				equal(t, "the tree", landed.Commit.Tree, tree)
				p.git.Run("fetch", "origin")
				got := p.git.Run("log", "--first-parent", "--format=%s", p.base+"..origin/"+strategy)
				equal(t, strategy, strings.ReplaceAll(got, "\n", "|"), history)
			}
			equal(t, "the merge's parents", p.git.Run("log", "-1", "--format=%P", "origin/merge"), tip+" "+source)
			people := "--format=%an %ae %at"
			equal(t, "a rebased commit's author", p.git.Run("log", "-1", people, "origin/rebase"), p.git.Run("log", "-1", people, source))
			p.git.Clone(p.remote).Run("fsck", "--strict")
		})
	}
}

func TestFastForward(t *testing.T) {
	p := sharedProject(t)
	ahead := p.branch("ahead", p.base, "echo 1 >one")
	p.branch("beside", p.base, "echo 2 >two")
	equal(t, "the update", p.merge(api.NewMerge{Source: "ahead", Strategy: "ff"}).Update.New, ahead)
	_, err := p.tryMerge(api.NewMerge{Source: "beside", Strategy: "ff"})
	refused(t, err, "conflict", "not a fast-forward")
	equal(t, "an ancestor", p.merge(api.NewMerge{Source: p.base}).Update, api.Update{Ref: "refs/heads/main", Old: ahead, New: ahead})
}

func TestAConflictListsItsPathsAndChangesNothing(t *testing.T) {
	p := sharedProject(t)
	tip := p.branch("main", p.base, "sed -i s/'line 1\\.'/ours/ lines; rm dir/a; echo file >both")
	for script, paths := range map[string][]string{
		"sed -i s/'line 1\\.'/theirs/ lines":                    {"lines"},
		"sed -i s/'line 1\\.'/theirs/ lines; echo more >>dir/a": {"dir/a", "lines"},
		"mkdir both; echo 1 >both/inner":                        {"both"},
	} {
		p.branch("topic", p.base, script)
		for _, strategy := range []string{"merge", "squash", "rebase"} {
			_, err := p.tryMerge(api.NewMerge{Source: "topic", Strategy: strategy, DeleteSource: true})
			equal(t, script, refused(t, err, "conflict", paths[0]), paths)
		}
		contains(t, p.server.Command("repo", "merge", p.remote.Name, "topic").Stderr, `CONFLICT  "`+paths[0])
	}
	equal(t, "main", p.main(), tip)
	equal(t, "refs", len(p.remote.Refs()), 2)
}

func TestSeveralMergeBases(t *testing.T) {
	p := sharedProject(t)
	left := p.branch("left", p.base, "sed -i s/'line 1\\.'/left/ lines")
	right := p.branch("right", p.base, "sed -i s/'line 50\\.'/right/ lines")
	tip := p.branch("main", left, "git merge --no-edit "+right+"; sed -i s/right/ours/ lines")
	source := p.branch("topic", right, "git merge --no-edit "+left+"; sed -i s/left/theirs/ lines")
	equal(t, "the tree", p.merge(api.NewMerge{Source: "topic"}).Commit.Tree, p.git.Run("merge-tree", "--write-tree", tip, source))
}

func TestARebaseKeepsWhatAMergeInTheSourceChanged(t *testing.T) {
	p := sharedProject(t)
	earlier := p.branch("main", p.base, "echo 1 >one")
	p.branch("main", earlier, "echo 2 >two")
	p.branch("plain", p.base, "echo 3 >three", "git merge --no-edit "+earlier)
	p.merge(api.NewMerge{Source: "plain", Strategy: "rebase"})
	equal(t, "merges", p.git.Run("rev-list", "--merges", p.main()), "")

	tip := p.main()
	source := p.branch("by-hand", p.base, "echo 4 >four", "git merge --no-commit "+earlier+"; echo mine >one")
	landed := p.merge(api.NewMerge{Source: "by-hand", Strategy: "rebase"})
	equal(t, "the tree", landed.Commit.Tree, p.git.Run("merge-tree", "--write-tree", tip, source))
	equal(t, "the parents", landed.Commit.Parents, []string{tip, source})
}

func TestARepeatDoesNotLandTwice(t *testing.T) {
	p := sharedProject(t)
	p.branch("main", p.base, "echo 1 >one")
	p.branch("topic", p.base, "echo 2 >two")
	request := api.NewMerge{Source: "topic", Strategy: "squash"}
	first := p.merge(request)
	undone := p.branch("main", p.main(), "rm two")

	repeat := p.merge(request)
	equal(t, "a repeat after a revert", repeat, api.Landed{Commit: first.Commit, Update: first.Update, Repeated: true})
	equal(t, "main", p.main(), undone)

	request.Key = "again"
	equal(t, "with a new key", p.merge(request).Update.Old, undone)
	p.git.Run("push", "--force", "origin", undone+":refs/heads/main")
	if again := p.merge(request); again.Repeated || again.Update.New != p.main() {
		t.Errorf("a landing that a forced push took off the branch did not land again: %+v", again)
	}
}

func TestEqualRequestsAtOnceLandOnce(t *testing.T) {
	p := sharedProject(t)
	p.branch("main", p.base, "echo 1 >one")
	request := api.NewCommit{Parent: p.base, Rebase: true, Message: "Empty", AllowEmpty: true}
	ids := make([]string, 16)
	together(t, len(ids), func(i int) error {
		done, err := p.api.CreateCommit(t.Context(), p.remote.Name, request)
		ids[i] = done.Commit.ID
		return err
	})
	equal(t, "the history", p.subjects(), []string{"main 1", "Empty"})
	equal(t, "the answers", strings.Join(ids, ""), strings.Repeat(p.main(), len(ids)))
}

func TestDeleteSourceAndDryRun(t *testing.T) {
	p := sharedProject(t)
	source := p.branch("topic", p.base, "echo 1 >one")
	request := api.NewMerge{Source: "topic", DeleteSource: true, DryRun: true, Message: "Land it\r\n", Author: api.Person{Name: "Ana", Email: "ana@example.com"}}
	equal(t, "a dry run's parents", p.merge(request).Commit.Parents, []string{p.base, source})
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": p.base, "refs/heads/topic": source})

	request.DryRun = false
	landed := p.merge(request)
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": landed.Commit.ID})
	equal(t, "the commit", p.git.Run("log", "-1", "--format=%an %ae %cn %s", p.main()), "Ana ana@example.com admin Land it")
	landed.Repeated = true
	equal(t, "a repeat", p.merge(request), landed)
}

func TestBadMergeRequests(t *testing.T) {
	p := sharedProject(t)
	p.branch("topic", p.base, "echo 1 >one")
	p.git.Run("checkout", "--quiet", "--orphan", "alone")
	p.commit("Alone", "true")
	p.git.Run("push", "origin", "alone")
	for _, c := range []struct {
		request       api.NewMerge
		code, because string
	}{
		{api.NewMerge{}, "bad_request", `"source"`},
		{api.NewMerge{Source: "nope"}, "no_such_revision", "nope"},
		{api.NewMerge{Source: "nope", DeleteSource: true}, "no_such_revision", "nope"},
		{api.NewMerge{Source: "topic", Target: "mian"}, "no_such_ref", "mian"},
		{api.NewMerge{Source: "topic", Strategy: "octopus"}, "bad_request", "octopus"},
		{api.NewMerge{Source: "topic^{tree}"}, "bad_request", "not a commit"},
		{api.NewMerge{Source: "topic~0", DeleteSource: true}, "bad_request", "name of a branch"},
		{api.NewMerge{Source: "main", Target: "topic", DeleteSource: true}, "bad_request", "default branch"},
		{api.NewMerge{Source: "topic", Author: api.Person{Name: "a>b"}}, "bad_request", "control character"},
		{api.NewMerge{Source: "topic", SourceRepository: "no/such"}, "not_found", "no/such"},
		{api.NewMerge{Source: "alone"}, "conflict", "no commit in common"},
	} {
		_, err := p.tryMerge(c.request)
		refused(t, err, c.code, c.because)
	}
	_, err := p.as("agent", "topic").tryMerge(api.NewMerge{Source: "topic"})
	refused(t, err, "forbidden", "refs/heads/main")
	equal(t, "main", p.main(), p.base)
}

func TestMergeFromAFork(t *testing.T) {
	p := sharedProject(t)
	fork := p.remote.Remote(p.remote.Name+"-fork", p.remote.Format)
	must(p.api.Fork(t.Context(), p.remote.Name, api.NewFork{Name: fork.Name}))(t)
	source := p.commit("In the fork", "sed -i s/'line 99\\.'/theirs/ lines; head -c 3000000 /dev/urandom >large")
	p.git.Run("push", fork.GitURL(), "HEAD:refs/heads/work")
	tip := p.branch("main", p.base, "sed -i s/'line 1\\.'/ours/ lines")
	request := api.NewMerge{Source: "work", SourceRepository: fork.Name, DeleteSource: true}

	_, err := p.as("outsider", "").tryMerge(request)
	refused(t, err, "not_found", fork.Name)
	landed := p.merge(request)
	equal(t, "the tree", landed.Commit.Tree, p.git.Run("merge-tree", "--write-tree", tip, source))
	equal(t, "the fork's refs", fork.Refs(), harness.Refs{"refs/heads/main": p.base})
	p.git.Clone(p.remote).Run("fsck", "--strict")
}

func TestAMergedFilePassesTheChecksOfAPush(t *testing.T) {
	p := sharedProject(t)
	// Each side is harmless, but together they give a submodule a URL that git would take for an option.
	start := p.branch("main", p.base, `(echo '[other "a"]'; seq -f '# %g' 20; echo 'url = ./fine') >.gitmodules`)
	tip := p.branch("main", start, "sed -i s/other/submodule/ .gitmodules")
	p.branch("topic", start, "sed -i s,./fine,-evil, .gitmodules")
	_, err := p.tryMerge(api.NewMerge{Source: "topic"})
	refused(t, err, "rejected", "gitmodulesUrl")
	equal(t, "main", p.main(), tip)
}

func TestBadCommitsWithRebase(t *testing.T) {
	p := sharedProject(t)
	for because, change := range map[string]func(*api.NewCommit){
		`needs "parent"`:    func(c *api.NewCommit) { c.Parent = "main" },
		`neither "from"`:    func(c *api.NewCommit) { c.From = "main" },
		`"key" is only for`: func(c *api.NewCommit) { c.Rebase, c.Key = false, "1" },
		`no "new_text"`:     func(c *api.NewCommit) { c.Changes[0].Edits[0].NewText = nil },
	} {
		request := p.editLine(1, "text")
		change(&request)
		_, err := p.api.CreateCommit(t.Context(), p.remote.Name, request)
		refused(t, err, "bad_request", because)
	}
	must(p.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(1, "first")))(t)
	_, err := p.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(1, "second"))
	equal(t, "the paths", refused(t, err, "conflict", "lines"), []string{"lines"})
	equal(t, "the history", p.subjects(), []string{"first"})
}
