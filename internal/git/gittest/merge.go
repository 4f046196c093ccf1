package gittest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// mergesPerProcess bounds the work that is repeated when git gives up on one merge.
const mergesPerProcess = 100

// Merge names two commits to merge.
type Merge struct {
	Ours, Theirs object.ID
}

// Merged is the outcome of a merge. It is a conflict if it has neither a Tree nor a Failure.
type Merged struct {
	Tree object.ID
	// Conflicts are the paths that conflict, in order.
	Conflicts []string
	// Failure is git's message if it did not finish the merge, as for commits with no common ancestor.
	Failure string
}

// String describes the outcome. Equal outcomes have equal descriptions.
func (m Merged) String() string {
	switch {
	case m.Failure != "":
		return "the failure " + m.Failure
	case m.Tree == object.None:
		return fmt.Sprintf("a conflict in %q", m.Conflicts)
	}
	return "the tree " + m.Tree.String()
}

// MergeTrees returns what "git merge-tree --write-tree" makes of each merge.
func (r *Repo) MergeTrees(merges ...Merge) (outcomes []Merged) {
	r.t.Helper()
	for batch := range slices.Chunk(merges, mergesPerProcess) {
		outcomes = append(outcomes, r.mergeBatch(batch)...)
	}
	return outcomes
}

// mergeBatch runs one git for all the merges. If that fails, it tries each half, to find the merge that is to blame.
func (r *Repo) mergeBatch(merges []Merge) (outcomes []Merged) {
	r.t.Helper()
	var input []byte
	for _, m := range merges {
		input = fmt.Appendf(input, "%s %s\n", m.Ours, m.Theirs)
	}
	output, messages, err := r.Try(input, "merge-tree", "--write-tree", "--stdin", "--name-only", "--no-messages")
	if err != nil && len(merges) == 1 {
		return []Merged{{Failure: fmt.Sprintf("%s (%v)", strings.TrimSpace(messages), err)}}
	}
	if err != nil {
		half := len(merges) / 2
		return append(r.mergeBatch(merges[:half]), r.mergeBatch(merges[half:])...)
	}
	records := strings.Split(strings.TrimSuffix(string(output), "\x00\x00"), "\x00\x00")
	if len(records) != len(merges) {
		r.t.Fatalf("git answered %d of %d merges: %q", len(records), len(merges), output)
	}
	for i, record := range records {
		outcomes = append(outcomes, r.parseMerged(merges[i], strings.Split(record, "\x00")))
	}
	return outcomes
}

// parseMerged reads 1 for a clean merge or 0 for a conflict, the tree, and the paths that conflict.
func (r *Repo) parseMerged(m Merge, fields []string) Merged {
	r.t.Helper()
	tree, err := r.Format.ParseID(fields[1])
	if err != nil {
		r.t.Fatal(err)
	}
	if fields[0] == "1" {
		return Merged{Tree: tree}
	}
	// Git moves a file that is in the way of another to "PATH~COMMIT". The conflict is about PATH.
	suffixes := strings.NewReplacer("~"+m.Ours.String(), "", "~"+m.Theirs.String(), "")
	var paths []string
	for _, path := range fields[2:] {
		paths = append(paths, suffixes.Replace(path))
	}
	slices.Sort(paths)
	return Merged{Conflicts: slices.Compact(paths)}
}
