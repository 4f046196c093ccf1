package contents

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// oddPaths look like flags, patterns and pathspec magic, or need escaping somewhere.
var oddPaths = []string{"docs/read me.md", "docs/résumé 日本.txt", "--output=x", ":(top)src", "*", "c++/100%;a?#.cc", "tab\tand\n\"line\""}

// large is too large to be read without a slot.
var large = strings.Repeat("a line of a large file\n", 60_000)

// importer writes the input of git fast-import.
type importer struct {
	strings.Builder
	commits int
}

// commit returns the commit's mark.
func (i *importer) commit(branch string, when int, parents ...string) string {
	i.commits++
	message := fmt.Sprintf("Step %d\n\nWhy it was made.\n", i.commits)
	fmt.Fprintf(i, "commit refs/heads/%s\nmark :%d\n", branch, i.commits)
	fmt.Fprintf(i, "author Zoë <z@example.com> 1600000000 -0330\ncommitter Test <t@example.com> %d +0545\n", 1700000000+when)
	fmt.Fprintf(i, "data %d\n%s\n", len(message), message)
	for n, parent := range parents {
		fmt.Fprintln(i, []string{"from", "merge"}[min(n, 1)], parent)
	}
	return fmt.Sprint(":", i.commits)
}

func (i *importer) file(mode, path, content string) {
	fmt.Fprintf(i, "M %s inline %s\ndata %d\n%s\n", mode, strconv.Quote(path), len(content), content)
}

// pushFixture pushes a history with merges, with equal and skewed dates, and with every
// kind of entry and of change.
func (p project) pushFixture() {
	var i importer
	lines := strings.Repeat("some text that stays\n", 30)
	marks := []string{i.commit("main", 0)}
	for _, path := range oddPaths {
		i.file("100644", path, "In "+path)
	}
	i.file("100644", "old name", lines)
	i.file("100644", "gone", "soon\n")
	i.file("100644", "empty", "")
	i.file("100755", "src/run", "#!/bin/sh\n")
	i.file("120000", "link", "docs")
	i.file("100644", "large", large)
	i.file("100644", "version", "$Format:%(describe)$\n")
	i.file("100644", ".gitattributes", "version export-subst\n")
	fmt.Fprintf(&i, "M 160000 %s vendor\n", strings.Repeat("12", p.remote.Format.Size()))

	random := rand.New(rand.NewPCG(1, 2))
	for step := range 30 {
		parents := []string{marks[max(0, len(marks)-1-random.IntN(3))]}
		if last := marks[len(marks)-1]; parents[0] != last {
			parents = append(parents, last)
		}
		marks = append(marks, i.commit("main", step/4+random.IntN(3), parents...))
		i.file("100644", append([]string{"src/a", "src/b"}, oddPaths...)[step%9], lines+strings.Repeat("more\n", step))
	}

	i.commit("feature/x/é", 20, marks[20])
	i.file("100644", "new name", lines+"and one more\n")
	i.file("100644", "src/run", "#!/bin/sh\n")
	i.file("100644", "image", "\x89PNG\r\n\x1a\n\x00\x00")
	i.file("100644", "large", large+"and its end\n")
	i.WriteString("D old name\nD gone\n")

	fmt.Fprintf(&i, "reset refs/tags/light\nfrom %s\ntag v1\nfrom %s\ntagger T <t@example.com> 1700000000 +0000\ndata 0\n", marks[3], marks[10])
	i.WriteString("commit refs/heads/latin\ncommitter Andr\xe9 <a@example.com> 1700000000 +0000\nencoding ISO-8859-1\ndata 5\nCaf\xe9\n\n")
	p.git.Pipe([]byte(i.String()), "fast-import", "--quiet")
	p.push()
}
