package bench

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var agingPushes = flag.Int("pushes", 1000, "how many pushes AfterPushes makes after the repack")

// BenchmarkAfterPushes sends requests that differ to a repository that has taken many pushes since its repack.
func BenchmarkAfterPushes(b *testing.B) {
	servers, source := []gitServer{refkeeper(b), stockGit(b, "receive.autoGC=false")}, history(b)
	stages, node := testbeds(source, servers...), servers[ours].node
	for _, s := range stages {
		s.readOnly()
	}
	awaitUpkeep(b, node)
	before := metric(b, node, repacks)
	for _, commit := range addEdits(b, source, *agingPushes) {
		for _, s := range stages {
			source.Run("push", "--quiet", s.readOnly().URL, commit+":"+s.branch)
		}
	}
	awaitUpkeep(b, node)
	title := fmt.Sprintf("After %d pushes", *agingPushes)
	if repacked := metric(b, node, repacks) - before; repacked > 0 {
		title += fmt.Sprintf(" (repacks that Refkeeper began by itself: %v)", repacked)
	}
	fmt.Print(differingTable(title, servers, compareDiffering(b, stages)))
}

// addEdits adds commits to the branch of HEAD, and returns them, oldest first. Each adds one line to an existing
// file. Files are chosen as often as the project's recent commits changed them.
func addEdits(b *testing.B, source harness.Git, count int) []string {
	branch, tip := source.Run("symbolic-ref", "HEAD"), source.Run("rev-parse", "HEAD")
	date, err := strconv.Atoi(source.Run("log", "-1", "--format=%ct"))
	must(b, err)
	paths, random := recentlyChanged(b, source), rand.New(rand.NewPCG(1, 2))
	lines := map[string][]string{}
	var script bytes.Buffer
	fmt.Fprintf(&script, "reset %s\nfrom %s\n", branch, tip)
	for range count {
		path := paths[random.IntN(len(paths))]
		if lines[path] == nil {
			lines[path] = strings.SplitAfter(harness.Succeeds(b, source.Try("cat-file", "blob", tip+":"+path)), "\n")
		}
		date += 60
		line := fmt.Sprintf("    value = compute(%d, \"%x\")\n", date, random.Uint64())
		lines[path] = slices.Insert(lines[path], random.IntN(len(lines[path])), line)
		content := strings.Join(lines[path], "")
		fmt.Fprintf(&script, "commit %s\ncommitter Load <load@example.com> %d +0000\ndata <<END\nChange %s\nEND\n", branch, date, path)
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	source.Pipe(script.Bytes(), "fast-import", "--quiet")
	return strings.Fields(source.Run("rev-list", "--reverse", tip+"..HEAD"))
}

// recentlyChanged lists the regular files of HEAD, once for each of the recent commits that changed their text.
func recentlyChanged(b *testing.B, source harness.Git) (paths []string) {
	files := regularFiles(source, "HEAD")
	for line := range strings.Lines(source.Run("log", "-500", "--no-merges", "--no-renames", "--format=", "--numstat")) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) == 3 && fields[0] != "-" && files[fields[2]] != "" {
			paths = append(paths, fields[2])
		}
	}
	if len(paths) == 0 {
		b.Fatal("the recent commits changed no text file that still exists")
	}
	return paths
}
