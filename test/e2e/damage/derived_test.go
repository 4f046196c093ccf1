package damage

import (
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
)

func TestDamagedDerivedValuesAndIndexesStopNoCloneNoPushAndNoRepack(t *testing.T) {
	p := newProject(t, 1)
	p.git.Commit("noise", noise())
	p.push(p.warm)
	run(t, p.warm, "repo", "compact", app, "--full")
	for _, prefix := range []string{keys.IndexPrefix, keys.OrderPrefix, keys.GraphPrefix, keys.BlocksPrefix} {
		found := p.keysWith("/" + prefix)
		if len(found) == 0 {
			t.Fatalf("there is no key under %s", prefix)
		}
		for _, k := range found {
			p.bucket.corrupt(t, k)
		}
	}
	cold := p.cold()
	p.git.Clone(remote(cold, app), "--mirror", "--config=transfer.fsckObjects=true")
	p.push(cold)
	cold = p.cold()
	run(t, cold, "repo", "compact", app, "--full")
	p.repair(cold)
	p.serves(p.cold(), app, p.last())
}
