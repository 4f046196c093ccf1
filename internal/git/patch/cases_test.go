package patch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

var sampleFiles = files{
	"f":          plain("1\n2\n3\n"),
	"g":          plain("x\nA\nx\ny\nx\nA\nx\n"),
	"d/f":        plain("1\n2\n3\n"),
	"with space": plain("1\n2\n3\n"),
	"crlf":       plain("1\r\n2\r\n3\r\n"),
	"gap":        plain("1\n\n3\n"),
	"cut":        plain("1\n2"),
	"empty":      plain(""),
	"bin":        plain("\x00old"),
	"link":       {object.ModeSymlink, "f"},
}

const (
	changeTwo = "@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3\n"
	addOne    = "@@ -0,0 +1 @@\n+1\n"
	removeAll = "@@ -1,3 +0,0 @@\n-1\n-2\n-3\n"
)

func header(path string) string { return "--- a/" + path + "\n+++ b/" + path + "\n" }

func gitHeader(from, to string, lines ...string) string {
	return "diff --git a/" + from + " b/" + to + "\n" + strings.Join(lines, "\n") + "\n"
}

// rename ends with an empty line, or a plain header after it would be read as a part of its own.
func rename(from, to string) string {
	return gitHeader(from, to, "rename from "+from, "rename to "+to, "")
}

func create(path string) string { return "--- /dev/null\n+++ b/" + path + "\n" + addOne }

func remove(path string) string { return "--- a/" + path + "\n+++ /dev/null\n" + removeAll }

// binaryHeader begins a patch that gives the file "bin" new content.
func binaryHeader(content string) string {
	ids := fmt.Sprintf("index %s..%s 100644", sampleFiles["bin"].id(object.SHA1), plain(content).id(object.SHA1))
	return gitHeader("bin", "bin", ids)
}

func binaryPatch(content, method string, size int, data []byte) string {
	text := fmt.Appendf(nil, "%sGIT binary patch\n%s %d\n", binaryHeader(content), method, size)
	for line := range slices.Chunk(gittest.Deflate(data), len(lengthLetters)) {
		text = append(text, lengthLetters[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := uint32(padded[0])<<24 | uint32(padded[1])<<16 | uint32(padded[2])<<8 | uint32(padded[3])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				text = append(text, base85Digits[value/unit%85])
			}
		}
		text = append(text, '\n')
	}
	return string(text) + "\n"
}

func deltaPatch(content string, delta []byte) string {
	return binaryPatch(content, "delta", len(delta), delta)
}

// samples are patches of sampleFiles. refusal is a part of the error, or empty if the patch applies.
var samples = []struct{ name, patch, refusal string }{
	{"a mail", "From 1 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] x\n\n--- not a header\n---\n f | 2 +-\n\n" + gitHeader("f", "f", "index 1..2 100644") + header("f") + changeTwo + "-- \n2.39.5\n\n", ""},
	{"diff -u with a backup", "--- f.orig\t2020-01-02 03:04:05.000000000 +0100\n+++ f\t2020-01-02 03:04:06.000000000 +0100\n" + changeTwo, ""},
	{"diff -u with a longer new name", "--- f\n+++ f.new\n" + changeTwo, ""},
	{"diff -ru", "diff -ru old/d/f new/d/f\n--- old/d/f\n+++ new/d/f\n" + changeTwo + "Only in new: x\n", ""},
	{"doubled slashes", "--- old/d//f\n+++ new/d//f\n" + changeTwo, ""},
	{"a date after spaces", "--- a/with space  2020-01-02 03:04:05 +0100\n+++ b/with space  2020-01-02 03:04:05 +0100\n" + changeTwo, ""},
	{"diff -N creates", "--- a/n\t1969-12-31 19:00:00.000000000 -0500\n+++ b/n\t2020-01-02 03:04:05.000000000 -0500\n" + addOne, ""},
	{"diff -N deletes", "--- a/f\t2020-01-02 03:04:05.000000000 +0100\n+++ b/f\t1970-01-01 01:00:00.000000000 +0100\n" + removeAll, ""},
	{"a name without a directory sets the depth", "--- f\n+++ f\n" + changeTwo + "--- d/f\n+++ d/f\n" + changeTwo, ""},
	{"a plain header may create", header("n") + addOne, ""},
	{"a plain header may fill", header("empty") + addOne, ""},
	{"emptied but not deleted", header("f") + removeAll, ""},
	{"the later of two equally near places", header("g") + "@@ -3,3 +3,3 @@\n x\n-A\n+B\n x\n", ""},
	{"far beyond the end", header("g") + "@@ -900,3 +900,3 @@\n x\n-A\n+B\n x\n", ""},
	{"hunks out of order", header("g") + "@@ -5,3 +5,3 @@\n x\n-A\n+B\n x\n@@ -5,3 +5,3 @@\n x\n-A\n+C\n x\n", ""},
	{"an empty line of context", header("gap") + "@@ -1,3 +1,3 @@\n-1\n+one\n\n 3\n", ""},
	{"a newline is added", header("cut") + "@@ -1,2 +1,2 @@\n 1\n-2\n\\ Kein Zeilenumbruch am Dateiende\n+2\n", ""},
	{"last context without its newline", header("f") + "@@ -1,2 +1,2 @@\n-1\n+one\n 2\n\\ No newline at end of file\n", ""},
	{"CRLF content", header("crlf") + "@@ -1,3 +1,3 @@\n 1\r\n-2\r\n+two\r\n 3\r\n", ""},
	{"cut off where a hunk begins", header("f") + changeTwo + hunkStart, ""},
	{"one file twice", header("f") + changeTwo + header("f") + "@@ -2,2 +2,2 @@\n two\n-3\n+three\n", ""},
	{"a swap", rename("f", "g") + rename("g", "f"), ""},
	{"a rename and then a change", rename("f", "n") + header("n") + changeTwo, ""},
	{"a change and then a rename", header("f") + changeTwo + rename("f", "n"), ""},
	{"created and then deleted", create("n") + "--- a/n\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", ""},
	{"a file becomes a directory", create("f/x") + remove("f"), ""},
	{"a directory becomes a file", create("d") + remove("d/f"), ""},
	{"a mode", gitHeader("with space", "with space", "old mode 100644", "new mode 100775"), ""},
	{"an empty file with a quoted name", `diff --git "a/\303\251\t" "b/\303\251\t"` + "\nnew file mode 100644\n", ""},
	{"a literal", binaryPatch("\x00new", "literal", 4, []byte("\x00new")), ""},
	{"a delta", deltaPatch("\x00older", gittest.Delta([]byte("\x00old"), []byte("\x00older"))), ""},
	{"a blob that the repository has", binaryHeader("1\n2") + "Binary files a/bin and b/bin differ\n", ""},
	{"the id decides", binaryPatch("1\n2", "literal", 4, []byte("\x00bad")), ""},

	{"no patch", "hello\n", "names no file"},
	{"no header", changeTwo, `line 1: the hunk "@@ -1,3 +1,3 @@" follows no`},
	{"no last newline", header("f") + strings.TrimSuffix(changeTwo, "\n"), `line 7, for "f": the patch ends within hunk 1: its last line needs a newline`},
	{"too few lines", header("f") + "@@ -1,4 +1,4 @@\n 1\n-2\n+two\n 3\n", "announces 1 more old and 1 more new"},
	{"no numbers", gitHeader("f", "f", "--- a/f", "+++ b/f") + "@@\n-1\n+one\n", `expected a hunk such as`},
	{"other text", header("g") + "@@ -1,2 +1,2 @@\n-x\n+z\n A\n@@ -5,3 +5,3 @@\n x\n-B\n+C\n x\n", `"g": hunk 2 (@@ -5,3 +5,3 @@) matches nowhere: it expects "B\n" at line 6, where the file has "A\n"`},
	{"overlapping hunks", header("f") + changeTwo + "@@ -3 +3,2 @@\n 3\n+4\n", "hunk 2 (@@ -3,1 +3,2 @@) overlaps"},
	{"no context", header("f") + "@@ -2 +2 @@\n-2\n+two\n", "add lines of context"},
	{"not at the start", header("f") + "@@ -1,2 +1,2 @@\n-2\n+two\n 3\n", "starts at the first line"},
	{"saved with CRLF", strings.ReplaceAll(header("f")+changeTwo, "\n", "\r\n"), "line endings"},
	{"LF for CRLF", header("crlf") + changeTwo, "line endings"},
	{"a missing file", header("n") + changeTwo, `"n": there is no such file`},
	{"a directory", header("d") + changeTwo, `"d": there is no such file`},
	{"an existing file", create("f"), "exists already"},
	{"a rename onto a file", rename("f", "g"), "exists already"},
	{"a renamed file", rename("f", "n") + header("f") + changeTwo, "an earlier part"},
	{"a partial deletion", gitHeader("f", "f", "deleted file mode 100644"), "not all of the file's lines"},
	{"below a link", create("link/x"), `"link" is a symbolic link`},
	{"below a renamed link", rename("link", "n") + create("link/x"), `"link" is a symbolic link`},
	{"below a file", create("f/x"), errFileAndDirectory.Error()},
	{"another type", gitHeader("f", "f", "old mode 100644", "new mode 120000"), "cannot become"},
	{"a bad submodule", gitHeader("n", "n", "new file mode 160000") + create("n"), "a submodule's line"},
	{"outside the tree", create("../x"), "not a valid path"},
	{"in .git", create(".Git/config"), "not a valid path"},
	{"binary without data", gitHeader("bin", "bin", "index 1234567..89abcde 100644") + "Binary files a/bin and b/bin differ\n", "git diff --binary"},
	{"an unknown blob", binaryHeader("unknown") + "Binary files a/bin and b/bin differ\n", "git diff --binary"},
	{"another result", binaryPatch("\x00bet", "literal", 4, []byte("\x00bad")), "it should make the blob"},
	{"more data than declared", header("f") + changeTwo + binaryPatch("\x00new", "literal", 3, []byte("\x00new")), "does not have 3 bytes"},
	{"a delta of another file", deltaPatch("\x00oldest", gittest.Delta([]byte("\x00olde"), []byte("\x00oldest"))), "does not fit"},
}

func TestSamplesApplyAsInGit(t *testing.T) {
	t.Parallel()
	repo := gittest.NewRepo(t, object.SHA1)
	store(repo, sampleFiles)
	for _, c := range samples {
		err := compareWithGit(t, repo, sampleFiles, []byte(c.patch))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: want the refusal %q, got %v", c.name, c.refusal, err)
		}
	}
}

func TestBinaryDataIsReservedBeforeItExpands(t *testing.T) {
	for name, text := range map[string]string{
		"literal": binaryPatch("any", "literal", 2<<20, make([]byte, 2<<20)),
		"delta":   deltaPatch("any", gittest.AppendCopy(gittest.DeltaHeader(4, 1<<40), 0, 4)),
	} {
		if _, err := applyTo(object.SHA1, sampleFiles, []byte(text)); !errors.Is(err, errOverBudget) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWorkAndLinesAreLimited(t *testing.T) {
	t.Parallel()
	// The hunk matches at every line of the file, until its last line.
	long := strings.Repeat("x", 999) + "\n"
	almost := "@@ -2,3002 +2,3001 @@\n" + strings.Repeat(" "+long, 3000) + "-y\n z\n"
	for name, c := range map[string]struct{ content, patch string }{
		"searching": {strings.Repeat(long, 6000), header("f") + almost},
		"lines":     {strings.Repeat("\n", maxLines), header("f") + changeTwo},
		"inflating": {"", binaryPatch("any", "literal", 1<<30, nil)},
	} {
		if _, err := applyTo(object.SHA1, files{"f": plain(c.content)}, []byte(c.patch)); !fault.Is(err, fault.TooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzApply checks that any text is refused as the request's fault, or gives files that a tree can hold.
func FuzzApply(f *testing.F) {
	for _, c := range samples {
		f.Add([]byte(c.patch))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		original := bytes.Clone(text)
		after, err := applyTo(object.SHA1, sampleFiles, text)
		if err != nil && !fault.CodeOf(err).IsRefusal() && !errors.Is(err, errOverBudget) && !errors.Is(err, errFileAndDirectory) {
			t.Errorf("the error has no code: %v", err)
		}
		for name, file := range after {
			if !isValidPath(name) || file.mode != file.mode.Canonical() || file.mode == object.ModeDir {
				t.Errorf("%q has the mode %o", name, file.mode)
			}
		}
		if !bytes.Equal(text, original) {
			t.Error("the patch was overwritten")
		}
	})
}
