package landing_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

func TestSeededRebasesGiveTheCommitsThatGitGives(t *testing.T) {
	t.Parallel()
	type race struct{ tip, later, source *commit }
	counts := inRounds(t, 15, func(t *testing.T, histories []*history, counts tally) {
		races := make([]race, len(histories))
		for i, h := range histories {
			h.checkedOut = true
			tip, source := h.fork()
			races[i] = race{tip: tip, source: h.extend(source, 1), later: h.extend(tip, 1)}
		}
		r := newRig(t, histories...)
		for i, c := range races {
			p := r.prepare(landing.Rebase, c.tip, c.source)
			got := r.describeRebase(p.result, p.err)
			if want := r.rebaseWithGit(c.tip, c.source); got != want {
				t.Errorf("case %d, %s: got\n%s\nwant\n%s", histories[i].seed, p.way, got, want)
			}
			counts[kindOf(r.outcome(p.result, p.err))]++
			if p.err != nil {
				continue
			}
			result, err := r.redo(p, c.later)
			if errors.Is(err, landing.ErrOutdated) {
				continue
			}
			if got, want := r.describeRebase(result, err), r.rebaseWithGit(c.later, c.source); got != want {
				t.Errorf("case %d, redone: got\n%s\nwant\n%s", histories[i].seed, got, want)
			}
			counts["redone"]++
		}
	})
	counts.atLeast(t, 10, "clean", "conflict", "redone")
}

// describeRebase returns the tree, the author and the message of each new commit, newest first, or else the conflict.
func (r *rig) describeRebase(result *landing.Result, err error) string {
	if outcome := r.outcome(result, err); outcome.Tree == object.None {
		return outcome.String()
	}
	var lines []string
	for id := result.New; id != result.Old; {
		made := r.find(result, id)
		tree, parents, err := r.format.TreeAndParents(made)
		disktest.Must(r.t, err)
		description := object.Describe(made.Data)
		lines = append(lines, fmt.Sprintf("%s %s %s", tree, description.Author, strings.TrimSpace(description.Message)))
		id = parents[0]
	}
	return strings.Join(lines, "\n")
}

// rebaseWithGit runs "git rebase" in a working tree, and describes what it did as describeRebase does. A landing
// tries each commit, even if the branch has one with the same patch.
func (r *rig) rebaseWithGit(tip, source *commit) string {
	work := *r.git
	work.Dir = r.t.TempDir()
	r.git.Run("worktree", "add", "--quiet", "--detach", work.Dir, source.id.String())
	_, messages, err := work.Try(nil, "rebase", "--reapply-cherry-picks", "--empty=drop", tip.id.String())
	if err == nil {
		return work.Run("log", "--date=raw", "--format=%T %an <%ae> %ad %s", tip.id.String()+"..HEAD")
	}
	if strings.Contains(messages, "Assertion") {
		return aborted.String()
	}
	if !strings.Contains(messages, "could not apply") {
		return gittest.Merged{Failure: messages}.String()
	}
	paths := map[string]bool{}
	for line := range strings.Lines(string(work.Pipe(nil, "-c", "core.quotePath=false", "ls-files", "--unmerged"))) {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		name, _, _ = strings.Cut(name, "~") // Git has moved the file out of the way of another.
		paths[name] = true
	}
	return gittest.Merged{Conflicts: slices.Sorted(maps.Keys(paths))}.String()
}
