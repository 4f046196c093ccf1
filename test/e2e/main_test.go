package e2e

import (
	"fmt"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

// versions are those of the wire protocol.
var versions = []int{0, 2}

func eachFormat(t *testing.T, test func(*testing.T, object.Format)) {
	t.Parallel()
	for _, f := range gittest.Formats() {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

// forFirstPush prepares a new repository name for stock git. It creates a SHA-256 repository in advance,
// because Git 2.39 cannot create one by pushing.
func forFirstPush(r harness.Remote) harness.Remote {
	if r.Format != object.SHA1 {
		r.Create()
	}
	return r
}

// eachClient runs a test with a stock client of every format and version, and
// a new address on the shared server.
func eachClient(t *testing.T, test func(*testing.T, harness.Git, harness.Remote)) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		for _, version := range versions {
			t.Run(fmt.Sprint("v", version), func(t *testing.T) {
				test(t, harness.NewGit(t, version), forFirstPush(harness.Shared(t).NewRemote(f)))
			})
		}
	})
}
