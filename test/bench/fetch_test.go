package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// fetch is one request for objects by id.
type fetch struct {
	wants []string
	// have and filter may be empty.
	have, filter string
	// shallow asks for a depth of 1.
	shallow bool
}

// send asks for the capabilities and the branch, as a client does, and then fetches.
func (f fetch) send(ctx context.Context, r load.Remote, branch string) (load.Pack, error) {
	if _, err := r.Poll(ctx, branch); err != nil {
		return load.Pack{}, err
	}
	var arguments []string
	for _, id := range f.wants {
		arguments = append(arguments, "want "+id)
	}
	if f.have != "" {
		arguments = append(arguments, "have "+f.have)
	}
	if f.filter != "" {
		arguments = append(arguments, "filter "+f.filter)
	}
	if f.shallow {
		arguments = append(arguments, "deepen 1")
	}
	return r.FetchPack(ctx, arguments...)
}

// download sends the request, and returns the pack.
func (f fetch) download(b *testing.B, r load.Remote, branch string) []byte {
	r.Packs = new(bytes.Buffer)
	_, err := f.send(b.Context(), r, branch)
	must(b, err)
	return r.Packs.Bytes()
}

// check has stock git unpack an answer, which must hold every object of source that the request needs.
func (f fetch) check(b *testing.B, source harness.Git, pack []byte) {
	received := f.unpack(b, source, pack)
	arguments := append([]string{}, f.wants...)
	if f.have != "" {
		arguments = append(arguments, "^"+f.have)
	}
	if f.filter != "" {
		arguments = append(arguments, "--filter="+f.filter)
	}
	if f.shallow {
		arguments = append(arguments, "--max-count=1")
	}
	var missing []string
	for id := range listObjects(source, arguments...) {
		if !received[id] {
			missing = append(missing, id)
		}
	}
	// Git's list may include objects that the client has from further back in its history.
	var had map[string]bool
	if len(missing) > 0 && f.have != "" {
		had = listObjects(source, f.have)
	}
	for _, id := range missing {
		if !had[id] {
			b.Fatalf("the answer to %+v lacks %s", f, id)
		}
	}
}

// unpack returns the ids of a pack's objects. Only a client that has something may be sent a thin pack.
func (f fetch) unpack(b *testing.B, source harness.Git, pack []byte) map[string]bool {
	git := harness.NewGit(b, 2).Init(object.SHA1, "--bare")
	defer os.RemoveAll(git.Dir)
	if f.have != "" {
		git = git.With("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + filepath.Join(source.Dir, "objects"))
	}
	name := strings.TrimPrefix(git.Pipe(pack, "index-pack", "--stdin", "--fix-thin"), "pack\t")
	index, err := os.ReadFile(filepath.Join(git.Dir, "objects", "pack", fmt.Sprintf("pack-%s.idx", name)))
	must(b, err)
	ids := map[string]bool{}
	for line := range strings.Lines(git.Pipe(index, "show-index")) {
		ids[strings.Fields(line)[1]] = true
	}
	return ids
}

func listObjects(git harness.Git, arguments ...string) map[string]bool {
	ids := map[string]bool{}
	for id := range strings.FieldsSeq(git.Run(append([]string{"rev-list", "--objects", "--no-object-names"}, arguments...)...)) {
		ids[id] = true
	}
	return ids
}
