package contents

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// replace is a change with edits, of old and new texts in turn.
func replace(path string, texts ...string) api.Edit {
	change := api.Edit{Path: path}
	for pair := range slices.Chunk(texts, 2) {
		change.Edits = append(change.Edits, api.Replacement{OldText: pair[0], NewText: &pair[1]})
	}
	return change
}

func (p project) shell(script string) string {
	p.t.Helper()
	return harness.Succeeds(p.t, p.git.Shell("set -e; "+script))
}

func (p project) raw(path string) string { return string(p.get("/raw/" + path).Body) }

func (p project) remoteTree() string { return read[api.Commit](p, "/commits/HEAD").Tree }

func TestEditsChangeOnlyTheirText(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t), object.SHA1)
	cases := []struct {
		name, before string
		texts        []string
		after        string
	}{
		{"in-order", "a b c", []string{"a", "x y", "y b", "", "c", "a"}, "x  a"},
		{"other-bytes", "\xef\xbb\xbfcaf\xe9\r\nold\n\x00end", []string{"old", "né"}, "\xef\xbb\xbfcaf\xe9\r\nné\n\x00end"},
		{"lf-for-crlf", "1\r\n2\r\n3\r\n", []string{"1\n2\n", "one\ntwo\n"}, "one\r\ntwo\r\n3\r\n"},
		{"lines-into-crlf", "1\r\n2\r\n", []string{"1", "1\n1.5\r\n1.7"}, "1\r\n1.5\r\n1.7\r\n2\r\n"},
		{"leading-lf", "1\r\n2\r\n", []string{"\n2", ""}, "1\r\n"},
		{"cr-is-literal", "1\r\n2\r\n", []string{"1\r\n", "1\n"}, "1\n2\r\n"},
		{"mixed", "1\n2\n3\r\n4\r\n", []string{"1\n2", "a\nb", "3\n4", "c\nd"}, "a\nb\nc\r\nd\r\n"},
		{"empty", "", []string{"", "first\n"}, "first\n"},
	}
	var files, changes []api.Edit
	for _, c := range cases {
		files = append(files, api.Edit{Path: c.name, ContentBase64: []byte(c.before), Mode: "100755"})
		changes = append(changes, replace(c.name, c.texts...))
	}
	changes[0].Mode = "100644"
	p.commit(api.NewCommit{Parent: p.commit(api.NewCommit{Message: "Files", Changes: files}), Message: "Edits", Changes: changes})
	for _, c := range cases {
		equal(t, c.name, p.raw(c.name), c.after)
	}
	equal(t, "modes", p.git.Clone(p.remote).Run("ls-tree", "--format=%(objectmode)", "HEAD", "in-order", "mixed"), "100644\n100755")
}

func TestARefusedEditOrPatchChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t), object.SHA1)
	p.shell(`mkdir dir; printf 'aaa\nb\nb\n' >dir/f; ln -s dir/f link; printf 'caf\351' >latin; seq 1000 >many
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 5\n' 1 >pointer
		git add --all; git update-index --add --cacheinfo 160000,` + strings.Repeat("12", 20) + `,vendor; git commit -m First`)
	p.push()
	first := p.id("HEAD")
	statuses := map[string]int{"bad_request": 400, "no_such_path": 404, "conflict": 409, "no_change": 422, "rejected": 422}
	changing := func(changes ...api.Edit) api.NewCommit { return api.NewCommit{Changes: changes} }
	creating := func(path string) api.NewCommit {
		return api.NewCommit{Patch: "--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n+1\n"}
	}
	for _, c := range []struct {
		request       api.NewCommit
		code, because string
	}{
		{changing(write("new", ""), replace("dir/f", "aaa", "c", "aaa", "d")), "conflict", `edit 2 of 2 in "dir/f": the old text "aaa" does not occur`},
		{changing(replace("dir/f", "b\n", "")), "conflict", "occurs 2 times, at lines 2, 3"},
		{changing(replace("dir/f", "aa", "")), "conflict", "occurs 2 times, at lines 1, 1"},
		{changing(replace("many", "1", "")), "conflict", "at least 100 times, at lines 1, 10, 11, 11, 12, 13, 14, 15, 16, 17, ..."},
		{changing(replace("dir/f", "aaa\r\n", "")), "conflict", "CRLF where the file has LF"},
		{changing(replace("latin", "café", "")), "conflict", "not UTF-8"},
		{changing(replace("dir/f", "", "x")), "bad_request", "the old text is empty"},
		{changing(replace("dir/f", "aaa", "aaa")), "no_change", "no file would change"},
		{changing(replace("dir/none", "a", "b")), "no_such_path", "dir/none"},
		{changing(replace("dir", "a", "b")), "bad_request", "is a directory"},
		{changing(replace("link", "dir", "b")), "bad_request", "is a symbolic link"},
		{changing(replace("vendor", "12", "b")), "bad_request", "is a submodule"},
		{changing(replace("pointer", "size", "b")), "bad_request", "Git LFS"},
		{changing(write("dir/f", "x"), replace("dir/f", "x", "y")), "bad_request", "more than once"},
		{changing(api.Edit{Path: "dir/f", Delete: true, Edits: []api.Replacement{{}}}), "bad_request", "needs one of"},
		{changing(api.Edit{Path: "dir/f", ContentBase64: []byte("x"), Edits: []api.Replacement{{}}}), "bad_request", "needs one of"},
		{api.NewCommit{Patch: "x", Changes: []api.Edit{write("new", "")}}, "bad_request", "only one of"},
		{api.NewCommit{Patch: "x", PatchBase64: []byte("x")}, "bad_request", "only one of"},
		{api.NewCommit{Patch: "x"}, "bad_request", "names no file"},
		{api.NewCommit{Patch: "--- a/dir/f\n+++ b/dir/f\n@@ -1,2 +1 @@\n-aa\n b\n"}, "conflict", `"dir/f": hunk 1`},
		{creating("dir"), "bad_request", `"dir" is a directory`},
		{creating("dir/f/x"), "bad_request", `"dir/f" is a file`},
		{creating("vendor/x"), "bad_request", `"vendor" is a submodule`},
		{creating("link/x"), "conflict", `"link" is a symbolic link`},
		{creating("git~1/config"), "rejected", "hasDotgit"},
	} {
		c.request.Parent = first
		c.request.Message = "Refused"
		p.refused(p.tryCommit(c.request), statuses[c.code], c.code, c.because)
	}
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": first})
}

func TestEditsAndPatchesOfLargeFilesAreLimited(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t), object.SHA1)
	// Git stores the smaller files as a delta of the one that is too large.
	p.shell(`(echo start; head -c 12000000 /dev/zero) >0; ln 0 1; ln 0 2; head -c 17000000 /dev/zero >huge; git add --all; git commit -m First`)
	p.push()
	tooLarge := func(request api.NewCommit, because string) {
		t.Helper()
		request.Parent = p.id("HEAD")
		request.Message = "Refused"
		p.refused(p.tryCommit(request), http.StatusRequestEntityTooLarge, "too_large", because)
	}
	tooLarge(api.NewCommit{Changes: []api.Edit{replace("huge", "a", "b")}}, `"huge" has or would have over 16 MiB`)
	tooLarge(api.NewCommit{Changes: []api.Edit{replace("0", "start", "a"), replace("1", "start", "b"), replace("2", "start", "c")}}, "over 64 MiB")
	tooLarge(api.NewCommit{Changes: []api.Edit{replace("0", slices.Repeat([]string{"start"}, 200)...)}}, "search over")
	tooLarge(api.NewCommit{Patch: "--- a/huge\n+++ b/huge\n@@ -1 +1 @@\n-a\n+b\n"}, "over 16 MiB")

	// A rename reads no content, so the file may have any size.
	p.commit(api.NewCommit{Parent: p.id("HEAD"), Message: "Rename", Patch: "diff --git a/huge b/moved\nrename from huge\nrename to moved\n"})
	p.shell("git mv huge moved")
	equal(t, "the tree", p.remoteTree(), p.git.Run("write-tree"))
}

func TestPatchesGiveTheTreesOfTheirCommits(t *testing.T) {
	eachFormat(t, func(t *testing.T, p project) {
		submodule := func(digits string) string {
			return fmt.Sprintf("mkdir -p vendor; git update-index --add --cacheinfo 160000,%s,vendor", strings.Repeat(digits, p.remote.Format.Size()))
		}
		for _, step := range []string{
			`mkdir 'd é'; seq 100 >'d é/a b'; seq 200 300 >g; printf 'caf\351\r\nend' >"$(printf 'latin\351')"; : >empty; ln -s g link
			 (printf '\0'; seq 1000) >bin; ` + submodule("12"),
			`mv 'd é/a b' moved; echo 101 >>moved; cp g copy; chmod +x g; echo more >>bin; echo >>latin*; ln -sf moved link; ` + submodule("34"),
			`rm -r 'd é' empty link bin; mv g 'd é'; mkdir link empty; echo 1 >link/x; echo 2 >empty/x`,
			`rm -r link vendor copy; echo 3 >link; echo 4 >vendor; ln -s link copy`,
		} {
			p.shell(step + "; git add --all; git commit -m Step; git format-patch -1 -C --find-copies-harder --stdout >.git/mail")
			p.run("commit", "--patch .git/mail -m Step")
			equal(t, step, p.remoteTree(), p.id("HEAD^{tree}"))
		}
		p.git.Clone(p.remote).Run("fsck", "--strict")
	})
}

func TestAPatchCannotNameAHiddenBlob(t *testing.T) {
	t.Parallel()
	origin, _ := newProjectWithCommit(t, harness.Shared(t))
	secret := origin.commit(api.NewCommit{Branch: "secret", From: "main", Message: "Secret", Changes: []api.Edit{write("key", "hidden")}})
	origin.run("ref delete", "secret --old "+secret)
	fork := origin
	fork.remote = origin.server.NewRemote(object.SHA1)
	origin.run("fork", fork.remote.Name)

	id := strings.TrimSpace(origin.shell("printf hidden | git hash-object --stdin"))
	request := api.NewCommit{Branch: "named", From: "main", Message: "By id"}
	request.Patch = fmt.Sprintf("diff --git a/x b/x\nnew file mode 100644\nindex %040d..%s\nBinary files /dev/null and b/x differ\n", 0, id)
	fork.refused(fork.tryCommit(request), http.StatusConflict, "conflict", "lacks its data")
	origin.commit(request)
	equal(t, "the file", origin.raw("x?rev=named"), "hidden")
}

func TestEditAndPatchCommandsInAFormat1Store(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "store")
	released := harness.Start(t, harness.Options{Store: store, Program: harness.ReleasedBinary(t)})
	released.Stop()
	p := newProject(t, harness.Start(t, harness.Options{Store: store}), object.SHA1)
	p.shell(`printf 'one\ntwo\n' >f; echo '- item' >g`)
	p.run("commit", "f g -m First")

	p.run("commit", `--edit f --old one --new 1,1 --old two --new '' --edit g --old '- item' --new '-m' --edit f --old 1, --new '' h=g -m Edits`)
	equal(t, "the files", []string{p.raw("f"), p.raw("g"), p.raw("h")}, []string{"1\n\n", "-m\n", "- item\n"})
	p.fails("commit", "--edit f --old none --new x -m No", `edit 1 of 1 in "f"`)
	p.fails("commit", "--edit f --old 1 -m No", "--edit PATH --old TEXT --new TEXT")
	p.fails("commit", "--old 1 --new 2 -m No", "--edit PATH --old TEXT --new TEXT")
	p.fails("commit", `--edit f --old 1 --new "$(printf '\351')" -m No`, "not UTF-8")

	p.shell(`cp g h.orig; echo changed >h; diff -u h.orig h >plain.diff || true
		printf '\357\273\277diff --git a/h b/i\nrename from h\nrename to i\n' >marked.diff`)
	p.run("commit", "--patch - -m Plain <plain.diff")
	p.fails("commit", "--patch plain.diff -m Again", `"h": hunk 1`)
	p.run("commit", "--patch marked.diff -m Marked")
	equal(t, "the patched file", p.raw("i"), "changed\n")
	p.fails("commit", "--patch plain.diff f -m No", "cannot be combined")
	p.fails("commit", "--patch - -m No </dev/null", "the patch is empty")
	equal(t, "the format", strings.Contains(p.server.CommandOnTerminal("n\n", "store", "upgrade").Stderr, "from format 1"), true)
}
