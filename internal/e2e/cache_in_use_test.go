package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/e2e/harness"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// bitmapped is a repacked repository of one commit, one tree and two files. Its
// server's git can be made to damage the cached bitmap as it starts, after the
// server has verified that. Git takes a bitmap on trust.
type bitmapped struct {
	harness.Remote
	t      *testing.T
	server *harness.Server
	tip    object.ID
	dir    string
}

func newBitmapped(t *testing.T, fileSize int) bitmapped {
	const f = object.SHA1
	b := bitmapped{t: t, dir: t.TempDir()}
	harmful := harness.FakeGit(t, fmt.Sprintf(`dir='%s'
if [ -e "$dir/damaged" ]; then cat "$dir/damaged" >"$dir/cached"; rm "$dir/damaged"; fi
exec "$git" "$@"`, b.dir))
	b.server = harness.Start(t, harness.Options{Env: []string{harmful}})
	b.Remote = b.server.Remote("team/app", f)
	one, two := gittest.Blob(f, noise(40, fileSize)), gittest.Blob(f, noise(41, fileSize))
	tree := gittest.Tree(f, gittest.File("one", one), gittest.File("two", two))
	commit := gittest.Commit(f, "Two files", tree)
	b.tip = commit.ID
	b.MustPush(push(gittest.RawPack(f, wholes(commit, tree, one, two)...), create(mainRef, b.tip)))
	b.repack()
	b.isWhole()
	return b
}

func (b bitmapped) repack() {
	hasStatus(b.t, "a full repack", b.server.API(http.MethodPost, "/repos/team/app/compact", `{"full": true}`), http.StatusOK)
}

func (b bitmapped) isWhole() { isIntact(b.t, b.Remote, harness.Refs{mainRef: b.tip.String()}) }

// arm has the next git find a bitmap in which the commit does not reach the second file.
func (b bitmapped) arm() {
	eachFile(b.t, b.server.CacheDir(), func(path string) {
		data, err := os.ReadFile(path)
		if must(b.t, ignoreMissing(err)); !bytes.HasPrefix(data, []byte("BITM")) {
			return
		}
		allFour := binary.BigEndian.AppendUint64(nil, 0b1111)
		equal(b.t, "words with four bits set", bytes.Count(data, allFour), 1)
		must(b.t, os.Symlink(path, filepath.Join(b.dir, "cached")))
		must(b.t, os.WriteFile(filepath.Join(b.dir, "damaged"), bytes.Replace(data, allFour, binary.BigEndian.AppendUint64(nil, 0b0111), 1), 0o600))
	})
	equal(b.t, "the cache has a bitmap", b.armed(), true)
}

func (b bitmapped) armed() bool { return fileSize(filepath.Join(b.dir, "damaged")) > 0 }

func (b bitmapped) fetch() harness.Answer { return b.Fetch(want(b.tip), "done") }

func (b bitmapped) hasAllFour(answer harness.Answer) {
	b.t.Helper()
	if !bytes.HasPrefix(answer.Data, []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x04")) || !slices.Contains(answer.Lines, harness.Flush) {
		b.t.Errorf("want a pack of four objects, got one that begins %.12q: %v", answer.Data, answer)
	}
}

// A short answer is built again, unless git was slow. A long one has begun, and must fail.
func TestDamageUnderARunningGitSpoilsNoAnswer(t *testing.T) {
	t.Parallel()
	for name, fileSize := range map[string]int{"short": 100, "long": 200 << 10} {
		t.Run(name, func(t *testing.T) {
			b := newBitmapped(t, fileSize)
			b.arm()
			if answer := b.fetch(); name == "short" && answer.Fatal == "" {
				b.hasAllFour(answer)
			} else {
				mentions(t, answer.Fatal, "cache was damaged")
				equal(t, "the answer has its end", slices.Contains(answer.Lines, harness.Flush), false)
			}
			equal(t, "still armed", b.armed(), false)
			b.hasAllFour(b.fetch())
		})
	}
}

// Git builds a new bitmap from the old one, if it is shown one.
func TestARepackStoresNoDamageFromTheCache(t *testing.T) {
	t.Parallel()
	b := newBitmapped(t, 100)
	b.arm()
	b.repack()
	equal(t, "still armed", b.armed(), false)
	deleteCache(t, b.server)
	b.hasAllFour(b.fetch())
}
