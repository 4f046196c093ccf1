package patch

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

var seeds = flag.Int("seeds", 50, "how many random histories to compare with git")

var (
	testPaths = []string{"a", "b", "c", "a/x", "b/y/z", "dir/f", "with space", "dir/two  spaces ", "é日本", "quo\"te", "tab\there", "latin\xe9", "a b/c d"}
	// testLines are few, so that a hunk often fits in several places.
	testLines = []string{"one\n", "two\n", "three\n", "\n", "\n", " \n", "one\r\n", "-- \n", "++ b/a\n", "@@ -1 +1 @@\n", "\\ x\n", "caf\xe9\n"}
)

// generator makes random trees, and patches between them.
type generator struct {
	*rand.Rand
	format object.Format
}

func pick[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

func (g generator) lines(n int) (lines []string) {
	for range n {
		lines = append(lines, pick(g, testLines...))
	}
	return lines
}

func (g generator) bytes(n int) string {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return string(data)
}

func (g generator) file() testFile {
	switch g.IntN(12) {
	case 0:
		return testFile{object.ModeSymlink, pick(g, testPaths...)}
	case 1:
		return testFile{object.ModeSubmodule, g.bytes(g.format.Size())}
	case 2, 3:
		return plain("\x00" + g.bytes(g.IntN(600)))
	case 4:
		return plain("")
	case 5:
		return plain(strings.Repeat(strings.Join(g.lines(2), ""), 15))
	}
	return plain(strings.Join(g.lines(g.IntN(40)), "") + pick(g, "", "", "", "one"))
}

func (g generator) edited(file testFile) testFile {
	if file.mode == object.ModeSubmodule {
		return testFile{file.mode, g.bytes(g.format.Size())}
	}
	lines := slices.Collect(strings.Lines(file.content))
	for range 1 + g.IntN(3) {
		at := g.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(len(lines), at+g.IntN(3)), g.lines(g.IntN(4))...)
	}
	file.content = strings.Join(lines, "")
	if g.IntN(8) == 0 {
		file.content = strings.TrimSuffix(file.content, "\n")
	}
	return file
}

// put adds a file in place of whatever is in its way.
func (all files) put(name string, file testFile) {
	delete(all, all.above(name))
	maps.DeleteFunc(all, func(other string, _ testFile) bool { return strings.HasPrefix(other, name+"/") })
	all[name] = file
}

func (g generator) changed(before files, changes int) files {
	after := maps.Clone(before)
	for range changes {
		name, other := pick(g, testPaths...), pick(g, testPaths...)
		file, exists := after[name]
		switch action := g.IntN(12); {
		case !exists, action == 0:
			after.put(name, g.file())
		case action == 1:
			delete(after, name)
		case action == 2:
			delete(after, name)
			after.put(other, pick(g, file, g.edited(file)))
		case action == 3:
			after.put(other, pick(g, file, g.edited(file)))
		case action == 4 && after[other].mode != 0:
			after[name], after[other] = after[other], file
		case action == 5 && file.mode&fileTypeMask == object.ModeFile&fileTypeMask:
			after[name] = testFile{file.mode ^ 0o111, file.content}
		default:
			after[name] = g.edited(file)
		}
	}
	return after
}

func (g generator) diff(repo *gittest.Repo, before, after files) []byte {
	return repo.Pipe(nil, "-c", "core.quotePath="+pick(g, "true", "false"), "-c", "diff.suppressBlankEmpty="+pick(g, "true", "false"),
		"diff", "--binary", pick(g, "-U3", "-U3", "-U3", "-U1", "-U1", "-U0"), pick(g, "--no-renames", "-M30%", "--find-copies-harder"),
		pick(g, "-B", "--minimal"), before.treeID(g.format), after.treeID(g.format))
}

var extendedHeader = regexp.MustCompile(`(?m)^(diff --git|index|new file|deleted file) .*\n`)

// damaged returns a patch as a careless person or program might pass it on.
func (g generator) damaged(text []byte) []byte {
	lines := slices.Collect(bytes.Lines(text))
	if len(lines) == 0 {
		return text
	}
	at := g.IntN(len(lines))
	switch g.IntN(7) {
	case 0:
		return extendedHeader.ReplaceAll(text, nil)
	case 1:
		return text[:g.IntN(len(text))]
	case 2:
		return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	case 3:
		return regexp.MustCompile(` \+\d+,`).ReplaceAll(text, fmt.Appendf(nil, " +%d,", g.IntN(40)))
	case 4:
		lines = slices.Delete(lines, at, at+1)
	case 5:
		lines = slices.Insert(lines, at, pick(g, lines...))
	default:
		lines = slices.Insert(lines, at, []byte(pick(g, testLines...)))
	}
	return bytes.Join(lines, nil)
}

// Each seed makes three trees in a row. Git's patches between them are applied to the tree that they
// were made for, to another tree, in sequence, and after damage.
func TestRandomPatchesApplyAsInGit(t *testing.T) {
	for _, format := range gittest.Formats() {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			repo := gittest.NewRepo(t, format)
			outcomes := map[bool]int{}
			for seed := 0; seed < *seeds && !t.Failed(); seed++ {
				g := generator{rand.New(rand.NewPCG(uint64(seed), uint64(format.Size()))), format}
				first := g.changed(files{}, 25)
				second := g.changed(first, 1+g.IntN(8))
				third := g.changed(second, 1+g.IntN(8))
				nearby := g.changed(first, 12)
				store(repo, first, second, third, nearby)
				text := g.diff(repo, first, second)
				for _, c := range []struct {
					before files
					text   []byte
				}{
					{first, text}, {nearby, text}, {first, slices.Concat(text, g.diff(repo, second, third))}, {first, g.damaged(text)},
				} {
					outcomes[compareWithGit(t, repo, c.before, c.text) == nil]++
				}
				if t.Failed() {
					t.Logf("the seed is %d", seed)
				}
			}
			t.Logf("%d patches applied and %d were refused", outcomes[true], outcomes[false])
			if min(outcomes[true], outcomes[false]) < *seeds/2 {
				t.Error("the patches should often apply, and often not")
			}
		})
	}
}
