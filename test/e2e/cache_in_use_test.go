package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// harmedRepo is a repacked repository of one commit, one tree and two files. Its server's git can be
// made to damage the cached index as it starts, after the server has verified the file. The damage is in
// the index's own checksum, which git does not look at.
type harmedRepo struct {
	harness.Remote
	t      *testing.T
	server *harness.Server
	tip    object.ID
	dir    string
}

func newHarmedRepo(t *testing.T, fileSize int) harmedRepo {
	const f = object.SHA1
	b := harmedRepo{t: t, dir: t.TempDir()}
	harmful := harness.FakeGit(t, fmt.Sprintf(`dir='%s'
index=objects/pack/pack-0.idx
if [ -e "$dir/armed" ] && [ -e $index ]; then
	printf damage | dd of=$index bs=1 seek=$(($(wc -c <$index) - 6)) conv=notrunc 2>/dev/null
	rm "$dir/armed"
fi
exec "$git" "$@"`, b.dir))
	b.server = harness.Start(t, harness.Options{Env: []string{harmful}})
	b.Remote = b.server.Remote("team/app", f)
	one, two := gittest.Blob(f, noise(40, fileSize)), gittest.Blob(f, noise(41, fileSize))
	tree := gittest.Tree(f, gittest.File("one", one), gittest.File("two", two))
	commit := gittest.Commit(f, "Two files", tree)
	b.tip = commit.ID
	b.MustPush(push(gittest.RawPack(f, withoutDeltas(commit, tree, one, two)...), create(mainRef, b.tip)))
	b.repack()
	b.isWhole()
	return b
}

func (b harmedRepo) repack() {
	hasStatus(b.t, "a full repack", b.server.API(http.MethodPost, "/repos/team/app/compact", `{"full": true}`), http.StatusOK)
}

func (b harmedRepo) isWhole() { isIntact(b.t, b.Remote, harness.Refs{mainRef: b.tip.String()}) }

// arm makes the next git process damage the index that it is shown.
func (b harmedRepo) arm() {
	must(b.t, os.WriteFile(filepath.Join(b.dir, "armed"), []byte("yes"), 0o600))
}

func (b harmedRepo) armed() bool { return fileSize(filepath.Join(b.dir, "armed")) > 0 }

func TestAnAnswerIsNeitherSentNorCachedAfterDamageUnderGit(t *testing.T) {
	t.Parallel()
	const history = "/repos/team/app/commits?path=two"
	b := newHarmedRepo(t, 100)
	b.arm()
	refused := b.server.API(http.MethodGet, history, "")
	hasStatus(t, "the file's history", refused, http.StatusServiceUnavailable)
	mentions(t, string(refused.Body), "cache was damaged")
	equal(t, "still armed", b.armed(), false)
	mentions(t, string(b.server.API(http.MethodGet, history, "").Body), b.tip.String())
}

func TestADownloadIsCutShortAfterDamageUnderGit(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	b := newHarmedRepo(t, size)
	b.arm()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.server.URL+"/api/v1/repos/team/app/raw/one", nil)
	must(t, err)
	request.SetBasicAuth("user", b.server.Token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if got, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d of %d bytes: %v", got, size, err)
	}
	equal(t, "the next download is right", string(b.server.API(http.MethodGet, "/repos/team/app/raw/one", "").Body) == noise(40, size), true)
}

// The hook accepts any push in which it cannot find the word, even if that is because it cannot
// read the repository.
func TestAHookRunsAgainOnlyAfterDamage(t *testing.T) {
	t.Parallel()
	for first, runs := range map[string]int{
		`for f in objects/incoming/pack/*; do : >"$f"; done`: 2,
		`echo damage >config`:                                2,
		`rm HEAD`:                                            2,
		`git symbolic-ref HEAD refs/heads/other`:             1,
		`git config user.name Hook; git pack-refs --all`:     1,
		`touch -c objects/pack/*.pack`:                       1,
	} {
		t.Run(first, func(t *testing.T) {
			hook := harness.Script(t, "hook", `read old new ref
test "$ref" = refs/heads/main && exit
test -e "$0.runs" || { `+first+`; }
echo >>"$0.runs"
! git show "$new:file" | grep -q password`)
			r := harness.Start(t, harness.Options{Args: []string{"--pre-receive", hook}}).NewRemote(object.SHA1)
			r.MustPush(root(r.Format, "harmless").pushTo(mainRef))
			equal(t, "the verdict", r.Push(root(r.Format, "password").pushTo("refs/heads/leak")).Outcome(), "ng")
			equal(t, "runs of the hook", int(fileSize(hook+".runs")), runs)
		})
	}
}
