package bench

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// walk makes requests that all differ, one for each commit of a first-parent line, newest first.
type walk struct {
	source harness.Git
	// request makes the request for the first commit of a line. It reports false if that commit has none.
	request func(w *walk, line []string) (fetch, bool)
	// line has the commits that no request was made for yet.
	line []string
	// ready has the requests that were made and not used yet.
	ready  []fetch
	random *rand.Rand
	// blobSets has the sets of blobs that were chosen so far.
	blobSets map[string]bool
}

func newWalk(source harness.Git, request func(*walk, []string) (fetch, bool)) *walk {
	return &walk{
		source:   source,
		request:  request,
		line:     strings.Fields(source.Run("rev-list", "--first-parent", "HEAD")),
		random:   rand.New(rand.NewPCG(1, 2)),
		blobSets: map[string]bool{},
	}
}

// peek returns the next n requests, or fewer if the line runs out.
func (w *walk) peek(n int) []fetch {
	for len(w.ready) < n && len(w.line) > 0 {
		if f, ok := w.request(w, w.line); ok {
			w.ready = append(w.ready, f)
		}
		w.line = w.line[1:]
	}
	return w.ready[:min(n, len(w.ready))]
}

// discard drops the next n requests, so that they are never used again.
func (w *walk) discard(n int) { w.ready = w.ready[n:] }

// remaining is an upper bound on the requests that are left.
func (w *walk) remaining() int { return len(w.ready) + len(w.line) }

func (*walk) shallowClone(line []string) (fetch, bool) {
	return fetch{wants: line[:1], shallow: true}, true
}

func (*walk) fiftyBehind(line []string) (fetch, bool) {
	const behind = 50
	if len(line) <= behind {
		return fetch{}, false
	}
	return fetch{wants: line[:1], have: line[behind]}, true
}

func (*walk) bloblessClone(line []string) (fetch, bool) {
	return fetch{wants: line[:1], filter: "blob:none"}, true
}

func (*walk) fullClone(line []string) (fetch, bool) { return fetch{wants: line[:1]}, true }

// tenBlobs asks for random files of the commit, as a partial clone does when it needs them.
func (w *walk) tenBlobs(line []string) (fetch, bool) {
	const count = 10
	blobs := slices.Compact(slices.Sorted(maps.Values(regularFiles(w.source, line[0]))))
	if len(blobs) < count {
		return fetch{}, false
	}
	w.random.Shuffle(len(blobs), func(i, j int) { blobs[i], blobs[j] = blobs[j], blobs[i] })
	wants := slices.Sorted(slices.Values(blobs[:count]))
	set := strings.Join(wants, " ")
	isNew := !w.blobSets[set]
	w.blobSets[set] = true
	return fetch{wants: wants}, isNew
}

// regularFiles returns the blob ids of a commit's regular files, by path.
func regularFiles(git harness.Git, commit string) map[string]string {
	files := map[string]string{}
	for entry := range strings.SplitSeq(git.Run("ls-tree", "-r", "-z", commit), "\x00") {
		description, path, _ := strings.Cut(entry, "\t")
		if id, ok := strings.CutPrefix(description, "100644 blob "); ok {
			files[path] = id
		}
	}
	return files
}
