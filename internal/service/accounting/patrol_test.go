package accounting_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
)

// The repositories have an owner each and change a minute apart, so they share no record of usage and no audit segment.
func TestWhatAPatrolCostsWithANodesHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const repos, constant = 50, 20
		writer := newServer(t)
		writer.Node.Audit.Start()
		pushAll := func() {
			for i := range repos {
				writer.push(fmt.Sprint("owner", i, "/app"), 10)
				time.Sleep(time.Minute)
			}
			writer.flush()
		}
		round := func(what string, s server, each int64) {
			calls := s.cost(s.patrol)
			t.Logf("%s: %d calls for %d repositories", what, calls, repos)
			if calls < repos || calls > each*repos+constant {
				t.Errorf("%s: got %d calls, want at most %d for each repository", what, calls, each)
			}
		}
		pushAll()
		s := writer.peer()
		s.patrol()
		round("unchanged, with warm caches", s, 6)
		round("unchanged, with empty caches", writer.peer(), 8)
		pushAll()
		round("after a push", writer.peer(), 14)

		s = writer.peer()
		s.must(s.Upkeep.SetRetention(s.ctx, upkeep.Retention(time.Minute)))
		time.Sleep(time.Hour)
		round("with a sweep", s, 30)
		equal(s, "sweeps", s.open("owner0/app").Epoch, 1)
	})
}
