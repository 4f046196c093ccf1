package sparse_test

import (
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/sparse"
)

// examples are lists of patterns that each touch one rule of the syntax.
var examples = []string{
	"", "\n\n", "a", "/a", "a/", "/a/", "a//", "//a", "a/b", "a/b/", "/", "//", "!", "*", "*/", "/*", "/*/", "**", "**/", "/**",
	"/*\n!/*/\n/a/\n!/a/*/", "*\n!a/", "/\n!a\na/a/b", "!a\na", "a\n!a", "!!a", `\!a`, "#a", `\#a`, " #a",
	"a\r\nb\r\n", "a\r", "a\r\r\n", "b\r\n\r\n", "  \n", "\x00a", "a\x00b", "\xef\xbb\xbfa", "\xef\xbb\xbf#a", "\n\xef\xbb\xbfa",
	"a  ", `a\ `, `a\  `, `a \`, `a\`, `a\\ `, `a\/`, `a\/b`, " a", "a/ ", "a\t",
	"*.c", "a*", "a*b", "?", "a?b", "/a?b", "a/*", "a/*/b", "*/b", "a/**", "a/**/", "a/**/b", "**/b", "**/a/**/b", "a/***/b",
	"/**b", "a/**b", "?**/b", `**\/b`, `a\/**`, "**/**/b", `\*`, "A",
	"[ab]", "[!a]", "[^a]", "[a-c]", "[c-a]", "[]]", "[!]]", "[]-a]", "[a-]", "[-a]", "[a-b-d]", `[\]]`, `[a-\c]`, `[a\-c]`,
	"[", "[a", "[]", "[!]", `[a\`, "a[/]b", "/a[!x]b", "[[:a]", "[[:]", "[[::]]", "[[:alpha:]", "[[:word:]a]", "[[:digit:]-a]",
	"[a-[:digit:]]", "[\x80-\xff]", "[[:alnum:]]", "[[:alpha:]]", "[[:blank:]]", "[[:cntrl:]]", "[[:digit:]]", "[[:graph:]]",
	"[[:lower:]]", "[[:print:]]", "[[:punct:]]", "[[:space:]]", "[[:upper:]]", "[[:xdigit:]]",
}

// starsAfterText finds the patterns on which versions of Git disagree. TestStarsAfterText covers them.
var starsAfterText = regexp.MustCompile(`(?m)^[^*?[\\\n]*[^*?[\\\n/]\*\*`)

func randomPatterns(random *rand.Rand) string {
	pieces := strings.Split(`a|a|a|b|b|/|/|/|*|*|**|**/|/**|?|.c|[|]|[ab]|[!a]|-|\| |!|[:alpha:]`+"|\r", "|")
	var text strings.Builder
	for range 1 + random.IntN(4) {
		if random.IntN(4) == 0 {
			text.WriteString("!")
		}
		for range 1 + random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		text.WriteString("\n")
	}
	return text.String()
}

var sampleDirs = []string{"a", "ab", "a/a", "a/b", "a/a/a", "a/b/b", "ab/b", "ab/b/a"}

// A sample is a tree in which every file has a blob of its own.
type sample struct {
	objects []object.Object
	files   map[string]object.ID
}

// addDir adds a directory. The names "a" and "b" are directories in some places and files in others.
func (s *sample) addDir(dir string) object.Object {
	names := []string{"a", "b", "ab", "a.c", "a b", "a ", " a", "a\r", "a\t", `a\`, "!a", "#a", "a]"}
	if dir == "ab/" {
		for b := range 256 {
			if !strings.ContainsRune("\x00/.ab", rune(b)) {
				names = append(names, string([]byte{byte(b)}))
			}
		}
	}
	var entries []gittest.TreeEntry
	for _, name := range names {
		if slices.Contains(sampleDirs, dir+name) {
			entries = append(entries, gittest.Dir(name, s.addDir(dir+name+"/")))
			continue
		}
		blob := gittest.Blob(object.SHA1, dir+name)
		s.objects = append(s.objects, blob)
		s.files[dir+name] = blob.ID
		entries = append(entries, gittest.File(name, blob))
	}
	tree := gittest.Tree(object.SHA1, entries...)
	s.objects = append(s.objects, tree)
	return tree
}

// includes walks down to a file from a root that has the given answer.
func includes(p *sparse.Patterns, file string, included bool) bool {
	for i := range len(file) {
		if file[i] == '/' {
			included = p.Includes([]byte(file[:i]), true, included)
		}
	}
	return p.Includes([]byte(file), false, included)
}

func TestAgreesWithGit(t *testing.T) {
	s := sample{files: map[string]object.ID{}}
	root := s.addDir("")
	commit := gittest.Commit(object.SHA1, "Sample", root)
	lists := slices.Clone(examples)
	for random := rand.New(rand.NewPCG(1, 0)); len(lists) < 300; {
		if list := randomPatterns(random); !starsAfterText.MatchString(list) {
			lists = append(lists, list)
		}
	}
	for _, list := range lists {
		s.objects = append(s.objects, gittest.Blob(object.SHA1, list))
	}
	repo := gittest.NewRepo(t, object.SHA1)
	repo.Pipe(gittest.Pack(object.SHA1, append(s.objects, commit)...), "index-pack", "--stdin")

	compare := func(list string, start object.ID, rootIncluded bool) {
		filter := "--filter=sparse:oid=" + gittest.Blob(object.SHA1, list).ID.String()
		sent := repo.Run("rev-list", "--objects", "--no-object-names", filter, start.String())
		p := sparse.Parse([]byte(list))
		for file, id := range s.files {
			if want := strings.Contains(sent, id.String()); includes(p, file, rootIncluded) != want {
				t.Errorf("with the patterns %q, git includes %q: %v", list, file, want)
				return
			}
		}
	}
	for _, list := range lists {
		compare(list, commit.ID, sparse.Parse([]byte(list)).Includes(nil, true, false))
	}
	compare("/", root.ID, false) // Git does not match a tree that is named by its id.
}

func TestStarsAfterText(t *testing.T) {
	p := sparse.Parse([]byte("a**/b"))
	for file, want := range map[string]bool{"a/b": true, "ax/b": true, "ab": false, "a/x/b": false} {
		if got := p.Includes([]byte(file), false, false); got != want {
			t.Errorf("Includes(%q) = %v, want %v", file, got, want)
		}
	}
}

// A matcher that backtracks would never finish these.
func TestManyStars(t *testing.T) {
	for pattern, piece := range map[string]string{"*a": "a", "**/a/": "a/"} {
		p := sparse.Parse([]byte(strings.Repeat(pattern, 200) + "[b]"))
		text := strings.Repeat(piece, 1000)
		if p.Includes([]byte(text+"c"), false, false) || !p.Includes([]byte(text+"b"), false, false) {
			t.Errorf("%q repeated must match only the path that ends in b", pattern)
		}
	}
}

// Where path.Match has the same syntax as Git, it is a second opinion.
var plainPattern, plainPath = regexp.MustCompile(`^/[a-z.?*/]*[a-z.?*]$`), regexp.MustCompile(`^[a-z./]+$`)

func FuzzIncludes(f *testing.F) {
	for _, list := range examples {
		f.Add(list, "a/b")
	}
	f.Fuzz(func(t *testing.T, list, file string) {
		if len(list)*len(file) > 1<<20 {
			return
		}
		p := sparse.Parse([]byte(list))
		got := p.Includes([]byte(file), false, false)
		if got && !p.Includes([]byte(file), false, true) {
			t.Error("a path is included only when its directory is not")
		}
		if sparse.Parse([]byte(list+"\n!*")).Includes([]byte(file), true, true) {
			t.Error("the last pattern did not decide")
		}
		if plainPattern.MatchString(list) && !strings.Contains(list, "**") && plainPath.MatchString(file) {
			if want, _ := path.Match(list[1:], file); got != want {
				t.Errorf("Includes = %v, but path.Match = %v", got, want)
			}
		}
	})
}
