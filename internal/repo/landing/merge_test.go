package landing_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

func TestSeededMergesGiveWhatGitGives(t *testing.T) {
	t.Parallel()
	counts := inRounds(t, 150, func(t *testing.T, histories []*history, counts tally) {
		var tips, sources []*commit
		var merges []gittest.Merge
		for _, h := range histories {
			tip, source := h.sides()
			tips = append(tips, tip)
			sources = append(sources, source)
			merges = append(merges, gittest.Merge{Ours: tip.id, Theirs: source.id})
		}
		r := newRig(t, histories...)
		for i, want := range r.git.MergeTrees(merges...) {
			p := r.prepare(oneOf(histories[i].editor, landing.Merge, landing.Squash), tips[i], sources[i])
			got := r.outcome(p.result, p.err)
			if !r.agrees(got, want, merges[i]) {
				t.Errorf("case %d, %s, %s: got %s, want %s", histories[i].seed, p.Strategy, p.way, got, want)
			}
			counts[kindOf(got)+", "+p.way]++
			if len(r.bases(merges[i])) > 1 {
				counts["several merge bases"]++
			}
		}
	})
	counts.atLeast(t, 20, "clean, "+inProcess)
	counts.atLeast(t, 3, "clean, "+textsByGit, "clean, "+wholeByGit, "conflict, "+textsByGit, "conflict, "+wholeByGit, "several merge bases")
}

func (r *rig) bases(m gittest.Merge) []object.ID {
	read := func(id object.ID) (object.Object, error) { return r.objects[id], nil }
	compared, err := ancestry.Compare(r.format, read, m.Ours, m.Theirs)
	disktest.Must(r.t, err)
	return compared.Bases
}

// agrees reports whether a landing came out as it should, given what "git merge-tree" made of the same merge.
func (r *rig) agrees(got, byGit gittest.Merged, m gittest.Merge) bool {
	switch {
	case got.String() == byGit.String():
		return true
	case byGit.Failure != "":
		return got.Failure == aborted.Failure && strings.Contains(byGit.Failure, "signal: aborted")
	case byGit.Tree == object.None:
		return false
	case got.Tree == object.None:
		// Git calls a few merges clean although it has written conflict markers.
		marked, _, err := r.git.Try(nil, "grep", "-z", "-l", "-F", "<<<<<<< "+m.Ours.String(), byGit.Tree.String())
		paths := strings.ReplaceAll(strings.TrimSuffix(string(marked), "\x00"), byGit.Tree.String()+":", "")
		return err == nil && slices.Equal(got.Conflicts, strings.Split(paths, "\x00"))
	}
	// A branch that has the source stays where it is, although git would write the old modes in its root tree anew.
	_, _, err := r.git.Try(nil, "merge-base", "--is-ancestor", m.Theirs.String(), m.Ours.String())
	return err == nil && got.Tree.String() == r.git.Run("rev-parse", m.Ours.String()+"^{tree}")
}

func TestOldModesInTheRootAreRewrittenEvenIfOnlyTheSourceChangedAnything(t *testing.T) {
	t.Parallel()
	h := newHistory(object.SHA1, 0)
	old := file{oldFileMode, "old\n"}
	base := h.commit(files{"f": old, "dir/f": old})
	source := h.commit(files{"f": old, "dir/f": old, "g": textFile("new\n")}, base)
	r := newRig(t, h)
	p := r.prepare(landing.Merge, base, source)
	want := r.git.MergeTrees(gittest.Merge{Ours: base.id, Theirs: source.id})[0]
	if got := r.outcome(p.result, p.err); got.String() != want.String() || p.way != inProcess {
		t.Errorf("got %s, %s, want %s", got, p.way, want)
	}
}

func TestConflictMarkersThatGitOverlooksDoNotLand(t *testing.T) {
	t.Parallel()
	h := newHistory(object.SHA1, 0)
	endingIn := func(line string) file { return textFile(strings.Repeat("a line that stays\n", 10) + line) }
	base := h.commit(files{"old": endingIn("base\n")})
	tip := h.commit(files{"dir/new": endingIn("ours\n")}, base)
	source := h.commit(files{"dir/new": endingIn("ours\n"), "old": endingIn("theirs\n")}, base)
	r := newRig(t, h)
	for _, strategy := range []landing.Strategy{landing.Merge, landing.Rebase} {
		p := r.prepare(strategy, tip, source)
		if got := r.outcome(p.result, p.err); !slices.Equal(got.Conflicts, []string{"dir/new"}) {
			t.Errorf("%s: got %s, want a conflict in dir/new", strategy, got)
		}
	}
}
