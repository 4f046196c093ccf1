package stock

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// commandsOn returns each way to have git read a commit, whose file has that content.
func commandsOn(t *testing.T, content string) map[string]func(*Git) error {
	f := object.SHA1
	file := gittest.Blob(f, content)
	tree := gittest.Tree(f, gittest.File("file", file))
	commit := gittest.Commit(f, "One", tree)
	repo := gittest.NewRepo(t, f)
	repo.Pipe([]byte(content), "hash-object", "-w", "--stdin") // A loose object cannot be copied to a pack as it is.
	repo.Add(tree, commit)
	repo.Run("update-ref", "refs/heads/main", commit.ID.String())
	view := &View{dir: repo.Dir, format: f}

	name := filepath.Join(t.TempDir(), "pack")
	if err := os.WriteFile(name, gittest.Pack(f, file, tree, commit), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string]func(*Git) error{
		"repack": func(g *Git) error {
			p, err := g.Repack(t.Context(), view, nil, nil)
			p.Close()
			return err
		},
		"index": func(g *Git) error {
			data, err := os.Open(name)
			if err != nil {
				return err
			}
			defer data.Close()
			_, err = g.Reindex(t.Context(), t.TempDir(), f, data)
			return err
		},
		"diff": func(g *Git) error {
			return g.RunQuery(t.Context(), view, Patch(gittest.Tree(f).ID, tree.ID, ""), &LimitedWriter{W: io.Discard, Limit: MaxAnswer(0)})
		},
	}
}

// afterLimit is a script that waits for its limit, which is set just after the start.
const afterLimit = `while [ "$(ulimit -d)" = unlimited ]; do sleep 0.01; done; `

func TestWorkOnPacksIsStoppedAtItsMemoryLimit(t *testing.T) {
	git := New(writeScript(t, "git", afterLimit+`exec git "$@"`))
	commands := commandsOn(t, strings.Repeat("x", 24<<20))
	delete(commands, "diff") // Git cannot even start with a quarter of so little. Queries have their own test.
	for name, run := range commands {
		for memory, want := range map[int64]error{4 << 20: ErrMemory, 1 << 30: nil} {
			git.Limits.Memory = memory
			if err := run(git); !errors.Is(err, want) {
				t.Errorf("%s with %d bytes: got %v, want %v", name, memory, err, want)
			}
		}
	}
}

func TestEveryCommandIsStoppedWhenItMakesNoProgress(t *testing.T) {
	git := New(writeScript(t, "git", "sleep 600"))
	for name, run := range commandsOn(t, "text") {
		for _, stall := range []time.Duration{time.Nanosecond, 20 * time.Millisecond} { // The first ends before git starts.
			git.Limits.Stall = stall
			if err := run(git); !errors.Is(err, ErrNoProgress) {
				t.Errorf("%s within %s: got %v, want %v", name, stall, err, ErrNoProgress)
			}
		}
	}
}

func TestAHooksChildrenHaveAMemoryLimit(t *testing.T) {
	var out bytes.Buffer
	hook := Hook{
		Program: writeScript(t, "hook", `cat >/dev/null; sh -c "ulimit -d"`), Timeout: time.Hour,
		Push: &protocol.Push{}, Output: &out,
	}
	if err := New("").RunHook(t.Context(), &View{dir: t.TempDir()}, hook); err != nil || out.Len() == 0 || strings.Contains(out.String(), "unlimited") {
		t.Errorf("the limit is %q: %v", out.String(), err)
	}
}

func TestLimitsGrowWithTheRepository(t *testing.T) {
	v, err := NewView(t.TempDir(), object.SHA1)
	if err != nil {
		t.Fatal(err)
	}
	small := DefaultLimits().forCommand(packing, v.inputSize())
	files := PackFiles{Data: filepath.Join(t.TempDir(), "data"), Index: filepath.Join(t.TempDir(), "index")}
	for path, size := range map[string]int64{files.Data: 5 << 30, files.Index: 10_000_000 * minIndexEntrySize} {
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.AddPack(files); err != nil {
		t.Fatal(err)
	}
	want := Limits{small.Memory + 10_000_000<<10, small.Stall + 15*time.Minute}
	if got := DefaultLimits().forCommand(packing, v.inputSize()); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
