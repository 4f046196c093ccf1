package exact

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// answeringWith returns a runner whose stock server sends the given pack once, and then correct ones.
// A lazy fetch would therefore repair the fault.
func (x runner) answeringWith(pack []byte) runner {
	dir := x.t.TempDir()
	packFile, configFile := filepath.Join(dir, "pack"), filepath.Join(dir, "config")
	hook := harness.Script(x.t, "hook", fmt.Sprintf(`test -e '%s' || exec "$@"; cat >/dev/null; cat '%[1]s'; rm '%[1]s'`, packFile))
	must(x.t, os.WriteFile(packFile, pack, 0o600))
	must(x.t, os.WriteFile(configFile, fmt.Appendf(nil, "[uploadpack]\npackObjectsHook = '%s'\n", hook), 0o600))
	x.git = x.git.With("GIT_CONFIG_GLOBAL=" + configFile)
	return x
}

func TestComparisonCatchesFaults(t *testing.T) {
	t.Parallel()
	const f = object.SHA1
	// Three commits change one file. Clients have the second, and fetch the third, in which the file is small.
	var blobs, trees, commits []object.Object
	for i, size := range []int{2000, 1500, 500} {
		blobs = append(blobs, gittest.Blob(f, strings.Repeat("x", size)))
		trees = append(trees, gittest.Tree(f, gittest.File("file", blobs[i])))
		commits = append(commits, gittest.Commit(f, "Change", trees[i], commits[max(0, i-1):]...))
	}
	source := gittest.NewRepo(t, f)
	source.Add(slices.Concat(blobs, trees, commits)...)
	x := newRunner(t, f)
	stockDir := x.stockServer("stock.git")
	source.Run("push", stockDir, commits[1].ID.String()+":refs/heads/main", commits[2].ID.String()+":refs/heads/next")
	url, all := "file://"+stockDir, readObjects(t, source)

	clone := func(option string) client {
		o := x.run(client{}, request{version: 2, args: []string{"clone", "--bare", "--single-branch", option, origin, "."}}, url)
		harness.Succeeds(t, o.result)
		return o.client
	}
	complete, shallow, partial, blobless := clone("--quiet"), clone("--depth=1"), clone("--filter=blob:limit=1k"), clone("--filter=blob:none")
	fetch := request{version: 2, noOfsDelta: true, args: []string{"fetch", "origin", "next:next"}}
	lazy := request{version: 2, lazy: true, args: []string{"cat-file", "-s", blobs[1].ID.String()}}
	third := func(more ...gittest.Entry) []byte {
		return gittest.RawPack(f, append([]gittest.Entry{gittest.Whole(commits[2]), gittest.Whole(trees[2])}, more...)...)
	}
	whole, thin := gittest.Whole(blobs[2]), gittest.RefDelta(blobs[0], blobs[2])

	for _, test := range []struct {
		name    string
		from    client
		request request
		pack    []byte
		problem string
	}{
		{"a base that the client has", complete, fetch, third(thin), ""},
		{"a base beyond the shallow boundary", shallow, fetch, third(thin), "only one"},
		{"a base that the filter left out", partial, fetch, third(thin), "only one"},
		{"a missing base in a lazy fetch", partial, lazy, gittest.RawPack(f, gittest.RefDelta(blobs[0], blobs[1])), "only one"},
		{"an object that is left out", partial, fetch, third(), "missing objects"},
		{"an object beyond the shallow boundary", shallow, fetch, third(whole, gittest.Whole(blobs[0])), "extra objects"},
		{"an object that the filter excludes", blobless, fetch, third(whole), "extra objects"},
		{"an object twice", complete, fetch, third(whole, whole), "twice"},
		{"an offset delta", complete, fetch, third(gittest.Whole(blobs[0]), gittest.OfsDelta(1, blobs[0], blobs[2])), "offset deltas"},
	} {
		c := comparison{runner: x, all: all, request: test.request, before: test.from}
		c.got = x.answeringWith(test.pack).run(test.from, test.request, url)
		c.want = x.run(test.from, test.request, url)
		harness.Succeeds(t, c.want.result)
		if err := c.check(); (err == nil) != (test.problem == "") || !strings.Contains(fmt.Sprint(err), test.problem) {
			t.Errorf("%s: got %v, want %q\n%v", test.name, err, test.problem, c.got.result)
		}
	}
}
