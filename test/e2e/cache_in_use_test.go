package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// harmedRepo is a repository of one commit with one file. Its server's git can be made to damage the cached
// pack as it starts, after the server has verified it.
type harmedRepo struct {
	harness.Remote
	t      *testing.T
	server *harness.Server
	tip    revision
	dir    string
}

func newHarmedRepo(t *testing.T, fileSize int) harmedRepo {
	h := harmedRepo{t: t, dir: t.TempDir()}
	harmful := harness.FakeGit(t, fmt.Sprintf(`dir='%s'
if [ -e "$dir/damaged" ]; then cat "$dir/damaged" >"$dir/cached"; rm "$dir/damaged"; fi
exec "$git" "$@"`, h.dir))
	h.server = harness.Start(t, harness.Options{Env: []string{harmful}}.WithSSH())
	h.Remote = h.server.Remote("team/app", object.SHA1)
	h.tip = root(h.Format, noise(40, fileSize))
	h.MustPush(h.tip.pushTo(mainRef))
	hasStatus(t, "a diff", h.server.Get("/api/v1/repos/team/app/diff"), http.StatusOK) // This puts the pack on the disk.
	return h
}

// arm makes the next git process find a pack in which the file has other content.
func (h harmedRepo) arm() {
	eachFile(h.t, h.server.CacheDir(), func(path string) {
		data, err := os.ReadFile(path)
		must(h.t, ignoreMissing(err))
		if !bytes.HasPrefix(data, []byte("PACK")) {
			return
		}
		// Noise is stored without compression, and this change leaves zlib's Adler-32 as it was.
		at := len(data) - 100
		for data[at] == 0xff || data[at+1] < 2 || data[at+2] == 0xff {
			at++
		}
		data[at]++
		data[at+1] -= 2
		data[at+2]++
		_ = os.Remove(filepath.Join(h.dir, "cached")) // It is there if this is not the first time.
		must(h.t, os.Symlink(path, filepath.Join(h.dir, "cached")))
		must(h.t, os.WriteFile(filepath.Join(h.dir, "damaged"), data, 0o600))
	})
	equal(h.t, "the cache has a pack", h.armed(), true)
}

func (h harmedRepo) armed() bool { return fileSize(filepath.Join(h.dir, "damaged")) > 0 }

// download reads the answer to a request of the API, and reports whether it holds the file.
func (h harmedRepo) download(path string) (hasFile bool, _ error) {
	request, err := http.NewRequestWithContext(h.t.Context(), http.MethodGet, h.server.URL+"/api/v1/repos/team/app/"+path, nil)
	must(h.t, err)
	request.SetBasicAuth("user", h.server.Token)
	response, err := http.DefaultClient.Do(request)
	must(h.t, err)
	defer response.Body.Close()
	equal(h.t, path, response.StatusCode, http.StatusOK)
	body, err := io.ReadAll(response.Body)
	if err == nil && strings.HasPrefix(path, "archive") {
		var unzipped io.Reader
		unzipped, err = gzip.NewReader(bytes.NewReader(body))
		must(h.t, err)
		body, err = io.ReadAll(unzipped)
	}
	return bytes.Contains(body, h.tip.blob.Data), err
}

func (h harmedRepo) isRight(path string) {
	h.t.Helper()
	if hasFile, err := h.download(path); !hasFile || err != nil {
		h.t.Errorf("%s: the answer has the file: %t, and ends with %v", path, hasFile, err)
	}
}

func TestAShortAnswerIsBuiltAgainAfterDamageUnderGit(t *testing.T) {
	t.Parallel()
	h, key, tries := newHarmedRepo(t, 1000), harness.NewKey(t), 0
	h.server.AddKey(key, api.NewCredential{User: "ann", Grants: []api.Grant{{Repo: h.Name, Access: "read"}}})
	git := harness.NewGit(t, 2).With(harness.NewSSH(t, h.server, key).Env())
	harness.Eventually(t, func() error { // Even a short answer begins if git is slow.
		h.arm()
		tries++
		archive := git.Try("archive", "--remote", h.server.SSHURL(h.Name), fmt.Sprint("--prefix=", tries), "main")
		if archive.Code != 0 {
			return errors.New(archive.Stderr)
		}
		equal(t, "the archive has the file", strings.Contains(archive.Stdout, string(h.tip.blob.Data)), true)
		return nil
	})
	equal(t, "still armed", h.armed(), false)
}

func TestAnAnswerIsNeitherSentNorCachedAfterDamageUnderGit(t *testing.T) {
	t.Parallel()
	const history = "/repos/team/app/commits?path=file"
	h := newHarmedRepo(t, 1000)
	h.arm()
	refused := h.server.API(http.MethodGet, history, "")
	hasStatus(t, "the file's history", refused, http.StatusServiceUnavailable)
	mentions(t, string(refused.Body), "cache was damaged")
	equal(t, "still armed", h.armed(), false)
	mentions(t, string(h.server.API(http.MethodGet, history, "").Body), h.tip.ID.String())
}

func TestAnAnswerThatHasBegunIsCutShortAfterDamageUnderGit(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"archive", "raw/file"} {
		h := newHarmedRepo(t, 2<<20)
		h.arm()
		if _, err := h.download(path); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s ended with %v", path, err)
		}
		h.isRight(path)
	}
}

func TestARepackStoresNoDamageFromTheCache(t *testing.T) {
	t.Parallel()
	h := newHarmedRepo(t, 1000)
	h.arm()
	hasStatus(t, "a full repack", h.server.API(http.MethodPost, "/repos/team/app/compact", `{"full": true}`), http.StatusOK)
	equal(t, "still armed", h.armed(), false)
	h.server.Stop()
	deleteCache(t, h.server)
	isIntact(t, h.On(harness.Start(t, h.server.Options)), harness.Refs{mainRef: h.tip.ID.String()})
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
