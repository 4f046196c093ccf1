package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/e2e/harness"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// defect is a commit that fsck objects to, under id, because of culprit.
type defect struct {
	id      string
	culprit object.Object
	// objects are all that the commit needs, and begin with it.
	objects []object.Object
}

func (d defect) push(f object.Format) harness.Push {
	return push(gittest.Pack(f, d.objects...), create("refs/heads/"+d.id, d.objects[0].ID))
}

func badAuthor(f object.Format, id, author string) defect {
	tree := gittest.Tree(f)
	commit := gittest.Object(f, object.Commit, fmt.Sprintf("tree %s\nauthor %s\ncommitter %s\n\nOld\n", tree.ID, author, gittest.Ident))
	return defect{id, commit, []object.Object{commit, tree}}
}

// badTree has entries given as "MODE NAME", which all hold the same file or directory.
func badTree(f object.Format, id string, entries ...string) defect {
	inner, content := root(f, "text\n"), ""
	for _, entry := range entries {
		target := inner.blob
		if strings.Contains(entry, "40000 ") {
			target = inner.tree
		}
		content += entry + "\x00" + string(target.ID)
	}
	tree := gittest.Object(f, object.Tree, content)
	return defect{id, tree, []object.Object{gittest.Commit(f, id, tree), tree, inner.tree, inner.blob}}
}

func badSubmodule(f object.Format, id, name, path, url string) defect {
	blob := gittest.Blob(f, fmt.Sprintf("[submodule %q]\n\tpath = %s\n\turl = %s\n", name, path, url))
	tree := gittest.Tree(f, gittest.File(".gitmodules", blob))
	return defect{id, blob, []object.Object{gittest.Commit(f, id, tree), tree, blob}}
}

func harmlessDefects(f object.Format) []defect {
	return []defect{
		badAuthor(f, "badTimezone", "T <t@example.com> 1700000000 +051800"),
		badAuthor(f, "missingSpaceBeforeDate", "T <t@example.com>1700000000 +0000"),
		badTree(f, "zeroPaddedFilemode", "040000 dir"),
	}
}

func TestHarmlessOldDefectsAreTolerated(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		eachPackSize(t, f, func(t *testing.T, z packSize) {
			r := harness.Shared(t).NewRemote(f)
			for _, d := range harmlessDefects(f) {
				r.MustPush(push(z.pack(wholes(d.objects...)...), d.push(f).Commands...))
			}
			equal(t, "branches cloned", len(harness.NewGit(t, 2).Clone(r, "--mirror").Refs()), 3)
		})
	})
}

func TestARefusalByFsckNamesTheObjectAndTheCheck(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		r := harness.Shared(t).NewRemote(f)
		for _, d := range []defect{
			badTree(f, "hasDotgit", "40000 .git"),
			badTree(f, "hasDotgit", "40000 .GiT"),
			badTree(f, "hasDotgit", "40000 git~1"),
			badTree(f, "hasDotgit", "40000 .g\u200cit"),
			badTree(f, "hasDotdot", "40000 .."),
			badTree(f, "hasDot", "40000 ."),
			badTree(f, "fullPathname", "100644 a/b"),
			badTree(f, "treeNotSorted", "100644 b", "100644 a"),
			badTree(f, "duplicateEntries", "100644 a", "100644 a.c", "40000 a"),
			badTree(f, "gitmodulesSymlink", "120000 .gitmodules"),
			badSubmodule(f, "gitmodulesName", "../../hooks", "lib", "../lib"),
			badSubmodule(f, "gitmodulesPath", "lib", "-lib", "../lib"),
			badSubmodule(f, "gitmodulesUrl", "lib", "lib", "--option"),
			badAuthor(f, "missingEmail", "T 1700000000 +0000"),
			badAuthor(f, "badDate", "T <t@example.com> 17e8 +0000"),
		} {
			isRefused(t, r.Push(d.push(f)), d.id, d.culprit.ID.String())
		}
		equal(t, "a refused push made a repository", r.Exists(), false)
		r.MustPush(badSubmodule(f, "plain", "lib", "lib", "../lib").push(f))
	})
}

// The server has seen the blob before, but not under a name that gives it a meaning.
func TestAStoredBlobIsCheckedWhenItBecomesGitmodules(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		eachPackSize(t, f, func(t *testing.T, z packSize) {
			r, d := harness.Shared(t).NewRemote(f), badSubmodule(f, "gitmodulesUrl", "lib", "lib", "--option")
			r.MustPush(root(f, string(d.culprit.Data)).pushTo(mainRef))
			isRefused(t, r.Push(push(z.pack(wholes(d.objects[:2]...)...), d.push(f).Commands...)), d.id, d.culprit.ID.String())
		})
	})
}

func TestFsckAllowToleratesMore(t *testing.T) {
	t.Parallel()
	const f = object.SHA1
	noEmail, git := badAuthor(f, "missingEmail", "T 1700000000 +0000"), harness.NewGit(t, 2).Init(f)
	git.Pipe(noEmail.push(f).Pack, "index-pack", "--stdin")
	refspec := noEmail.culprit.ID.String() + ":" + mainRef
	messages := git.Fails("push", harness.Shared(t).NewRemote(f).GitURL(), refspec)
	mentions(t, messages, noEmail.culprit.ID.String(), "--fsck-allow", "missingEmail")

	r := harness.Start(t, harness.Options{Args: []string{"--fsck-allow", "missingEmail", "--fsck-allow", "treeNotSorted"}}).NewRemote(f)
	git.Run("push", r.GitURL(), refspec)
	for _, d := range append(harmlessDefects(f), badTree(f, "treeNotSorted", "100644 b", "100644 a")) {
		r.MustPush(d.push(f))
	}
	isRefused(t, r.Push(badTree(f, "hasDotgit", "40000 .git").push(f)), "hasDotgit")
}
