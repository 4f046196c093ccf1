package landing

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestAnAncestorOfWhatHasLandedDoesNotLandAgain(t *testing.T) {
	p := sharedProject(t)
	p.branch("main", p.base, "touch other")
	first := p.branch("first", p.base, "touch undone; echo 1 >line")
	p.branch("second", first, "echo 2 >line")
	landed := p.merge(api.NewMerge{Source: "second", Strategy: "rebase"})
	p.branch("main", p.main(), "rm undone")

	equal(t, "the ancestor alone", p.merge(api.NewMerge{Source: "first", Strategy: "squash"}).Update, landed.Update)
	for _, strategy := range []string{"rebase", "squash"} {
		p.branch("beside", first, "touch "+strategy)
		p.merge(api.NewMerge{Source: "beside", Strategy: strategy})
	}
	equal(t, "the files", p.files(), "dir line lines other rebase squash")
	equal(t, "the line", p.git.Run("show", "origin/main:line"), "2")
}

func TestACloneWithAMergeOfItsOwnGoesOnLanding(t *testing.T) {
	p := sharedProject(t)
	side := p.branch("side", p.base, "touch side")
	p.branch("main", p.base, "touch other")
	mine := p.branch("mine", p.base, "touch undone; echo 1 >line", "git merge --no-edit "+side)
	p.land()
	p.branch("main", p.main(), "rm undone")

	p.branch("mine", mine, "echo 2 >line")
	p.land()
	later := p.branch("later", p.base, "touch later")
	p.branch("mine", p.remote.Refs()["refs/heads/mine"], "git merge --no-edit "+later)
	p.land()
	equal(t, "the files", p.files(), "dir later line lines other side")
	equal(t, "merges", p.git.Run("rev-list", "--merges", "origin/main"), "")
}

func TestARepeatOutlivesItsSource(t *testing.T) {
	p := sharedProject(t)
	request := api.NewMerge{Source: p.branch("topic", p.base, "touch one"), Strategy: "squash"}
	first := p.merge(request)
	p.git.Run("push", "origin", ":topic")
	harness.Succeeds(t, p.server.Command("repo", "compact", p.remote.Name, "--full"))
	first.Repeated = true
	equal(t, "the repeat", p.merge(request), first)
}

// The publisher reads only so much for one landing, so this one cannot be redone, although it needs no git.
func TestALargeRebaseGetsThroughWhileOthersKeepLanding(t *testing.T) {
	p := sharedProject(t)
	start := p.branch("main", p.base, "mkdir wide; seq -f 'wide/%0200g' 1000 | xargs touch")
	const commits = 20
	p.branch("topic", start, slices.Repeat([]string{"date +%N >>wide/mine"}, commits)...)
	p.branch("main", start, "touch wide/theirs")
	var done atomic.Bool
	together(t, 3, func(i int) error {
		if i == 0 {
			defer done.Store(true)
			_, err := p.tryMerge(api.NewMerge{Source: "topic", Strategy: "rebase"})
			return err
		}
		for n := 0; !done.Load(); n++ {
			if _, err := p.api.CreateCommit(t.Context(), p.remote.Name, p.addFile(fmt.Sprint("agents/", i, "-", n))); err != nil {
				return err
			}
		}
		return nil
	})
	equal(t, "the rebased lines", len(strings.Fields(p.git.Run("show", p.main()+":wide/mine"))), commits)
}
