package object_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func TestNewNamesAsGitDoes(t *testing.T) {
	for _, f := range gittest.Formats() {
		repo := gittest.NewRepo(t, f)
		for typ := object.Commit; typ <= object.Tag; typ++ {
			for _, size := range []int{0, 55, 100_000} {
				o := gittest.Object(f, typ, strings.Repeat("x", size))
				want := repo.Pipe(o.Data, "hash-object", "--literally", "--stdin", "-t", typ.String())
				if o.ID.String()+"\n" != string(want) {
					t.Errorf("a %s of %d bytes is %s, and to git %s", typ, size, o.ID, want)
				}
			}
		}
	}
}

func TestNewRefusesUnknownTypes(t *testing.T) {
	for _, typ := range []object.Type{0, 5} {
		if _, err := object.SHA1.New(typ, nil); err == nil {
			t.Errorf("made an object of %s", typ)
		}
	}
}

func TestIDsRoundTrip(t *testing.T) {
	for _, f := range gittest.Formats() {
		for _, id := range []object.ID{object.None, gittest.Blob(f, "").ID} {
			text := string(f.AppendID(nil, id))
			if got, err := f.ParseID(text); got != id || err != nil {
				t.Errorf("%s parses to %s, %v", text, got, err)
			}
			for _, bad := range []string{"", text[2:], text + "00", "g" + text[1:]} {
				if _, err := f.ParseID(bad); err == nil {
					t.Errorf("%q parses as a %s id", bad, f)
				}
			}
		}
	}
}

func links(f object.Format, o object.Object) (all []object.Link, err error) {
	for link, err := range f.Links(o) {
		if err != nil {
			return all, err
		}
		all = append(all, link)
	}
	return all, nil
}

func linksTo(objects ...object.Object) (all []object.Link) {
	for _, o := range objects {
		all = append(all, object.Link{ID: o.ID, Type: o.Type})
	}
	return all
}

func TestLinks(t *testing.T) {
	for _, f := range gittest.Formats() {
		blob := gittest.Blob(f, "tree\n")
		empty := gittest.Tree(f)
		first := gittest.Commit(f, "parent "+blob.ID.String(), empty)
		second := gittest.Commit(f, "Second", empty, first)
		tree := gittest.Tree(f, gittest.File("a", blob), gittest.Dir("b", empty), gittest.TreeEntry{Mode: object.ModeSubmodule, Name: "c", ID: first.ID})
		tag := gittest.Tag(f, "v1", blob)
		for _, objects := range [][]object.Object{
			{blob}, {empty}, {tree, blob, empty},
			{first, empty}, {gittest.Commit(f, "Merge", tree, second, first), tree, second, first},
			{tag, blob}, {gittest.Tag(f, "v2", tag), tag},
		} {
			o := objects[0]
			want := linksTo(objects[1:]...)
			if got, err := links(f, o); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s %q links to %v, %v; want %v", o.Type, o.Data, got, err, want)
			}
		}
	}
}

// Connectivity is only checked correctly if Links follows the entries that git follows, as the same types.
func TestOddModesAreReadAsGitDoes(t *testing.T) {
	f := object.SHA1
	modes := []string{"040000", "40755", "100664", "100000", "120777", "0", "644", "20000", "140000", "160644", "1100644", "7000000040000"}
	var content string
	for _, mode := range modes {
		content += mode + " name\x00" + string(gittest.Blob(f, mode).ID)
	}
	tree := gittest.Object(f, object.Tree, content)
	repo := gittest.NewRepo(t, f)
	repo.Add(tree)
	var want []object.Link
	for line := range strings.Lines(repo.Run("ls-tree", tree.ID.String())) {
		fields := strings.Fields(line)
		if typ, _ := object.ParseType(fields[1]); typ != object.Commit {
			id, _ := f.ParseID(fields[2])
			want = append(want, object.Link{ID: id, Type: typ})
		}
	}
	if got, err := links(f, tree); err != nil || len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestLinksOfMalformedObjects(t *testing.T) {
	f := object.SHA1
	id := gittest.Tree(f).ID
	hex := id.String()
	raw := string(id)
	for typ, contents := range map[object.Type][]string{
		object.Commit: {"", "tree " + hex, "tree " + hex[1:] + "\n", "tree g" + hex[1:] + "\n", "tree " + hex + "\nparent 12\n", "parent " + hex + "\n"},
		object.Tag:    {"", "object " + hex + "\n", "object " + hex + "\ntype car\n", "type tree\nobject " + hex + "\n"},
		object.Tree:   {"100644", "100644 a", "100644 a\x00" + raw[1:], "100644 \x00" + raw, " a\x00" + raw, "100648 a\x00" + raw, "100644 a\x00" + raw + "1"},
	} {
		for _, content := range contents {
			o := gittest.Object(f, typ, content)
			if _, err := links(f, o); err == nil || !strings.Contains(err.Error(), o.ID.String()) {
				t.Errorf("%s %q: got error %v, want one that names it", typ, content, err)
			}
		}
	}
}

func FuzzLinks(fuzz *testing.F) {
	for _, f := range gittest.Formats() {
		for _, o := range gittest.RandomHistory(f, 1, 7).Objects {
			fuzz.Add(f == object.SHA256, uint8(o.Type), o.Data[:min(len(o.Data), 400)])
		}
	}
	fuzz.Fuzz(func(t *testing.T, sha256 bool, typ uint8, data []byte) {
		f := object.SHA1
		o := object.Object{Type: object.Type(typ), Data: data}
		if sha256 {
			f = object.SHA256
		}
		all, _ := links(f, o)
		for _, link := range all {
			named := strings.Contains(string(data), string(link.ID)) || strings.Contains(strings.ToLower(string(data)), link.ID.String())
			if len(link.ID) != f.Size() || !link.Type.Valid() || !named {
				t.Fatalf("made up the link %v", link)
			}
		}
		for link, err := range f.Links(o) {
			if err == nil && link != all[0] {
				t.Fatalf("a second walk starts at %v", link)
			}
			break // the runtime panics if the iterator goes on
		}
	})
}

func TestACommitsTimeIsReadAsGitReadsIt(t *testing.T) {
	for line, want := range map[string]int64{
		"T <t@example.com> 1700000000 +0000":  1700000000,
		"T <t@example.com>1700000000 +0000":   1700000000,
		"T <t@example.com>  1700000000 +0000": 1700000000,
		"T <t@example.com> soon":              0,
		"T":                                   0,
	} {
		if got := object.CommitTime([]byte("tree x\ncommitter " + line + "\n\n<a> 5 b\n")); got != want {
			t.Errorf("%q has the time %d, want %d", line, got, want)
		}
	}
}

func TestOnlyEntriesOfOneNameCompareEqual(t *testing.T) {
	dir := object.Entry{Mode: object.ModeDir, Name: []byte("a")}
	for name, want := range map[string]int{"a": 1, "a.b": 1, "a/x": -1, "a0": -1} {
		file := object.Entry{Mode: object.ModeFile, Name: []byte(name)}
		if got := dir.Compare(file); got != want || file.Compare(dir) != -want {
			t.Errorf("the directory a compares with the file %q as %d, want %d", name, got, want)
		}
	}
}
