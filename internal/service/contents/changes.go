package contents

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
)

// Status is what happened to a file.
type Status string

// The statuses. A file that became a link, or the like, is Modified.
const (
	Added    Status = "added"
	Deleted  Status = "deleted"
	Modified Status = "modified"
	Renamed  Status = "renamed"
)

// Change is how one file differs. The mode and the id are zero on a side that lacks the file.
type Change struct {
	Status Status
	// OldPath is empty unless the file was Renamed.
	Path, OldPath string
	Mode, OldMode object.Mode
	ID, OldID     object.ID
	// Additions and Deletions count lines, unless the file is Binary.
	Additions, Deletions int
	Binary               bool
}

// Changes lists the files of a diff in the order of its patch, and says whether
// there are more.
func (r *Reader) Changes(ctx context.Context, d Diff, page Page) ([]Change, bool, error) {
	query := d.query(stock.Changes)
	ctx, cancel := context.WithCancel(ctx)
	in, out := io.Pipe()
	var git sync.WaitGroup
	git.Go(func() { out.CloseWithError(r.runQuery(ctx, query, out)) })
	defer git.Wait()
	defer in.Close()
	defer cancel()
	fields := bufio.NewScanner(in)
	fields.Split(splitAtNUL)
	changes, more, err := readChanges(fields, page)
	return changes, more, cmp.Or(fields.Err(), err) // If the output was cut off, that is the cause of err.
}

// readChanges keeps one page of git's answer, which lists all files twice:
//
//	:OLDMODE MODE OLDID ID STATUS \0 [OLDPATH \0] PATH \0
//	ADDITIONS \t DELETIONS \t [\0 OLDPATH \0] PATH \0
func readChanges(fields *bufio.Scanner, page Page) (changes []Change, more bool, err error) {
	next := func() string {
		fields.Scan()
		return fields.Text()
	}
	var files, pathBytes int
	field := next()
	for ; strings.HasPrefix(field, ":"); field = next() {
		change, err := parseChange(field, next)
		if err != nil {
			return nil, false, err
		}
		files++
		if files > page.Skip && len(changes) < page.Limit && pathBytes < maxPageBytes {
			changes = append(changes, change)
			pathBytes += len(change.Path) + len(change.OldPath)
		}
	}
	for i := -page.Skip; field != ""; i++ {
		parts := strings.SplitN(field, "\t", 3)
		if len(parts) < 3 {
			return nil, false, fmt.Errorf("read git's list of changes: %.200q has no counts", field)
		}
		if parts[2] == "" {
			next() // Skip the old and the new path of a renamed file.
			next()
		}
		if 0 <= i && i < len(changes) {
			changes[i].Binary = parts[0] == "-" // Atoi then gives counts of 0.
			changes[i].Additions, _ = strconv.Atoi(parts[0])
			changes[i].Deletions, _ = strconv.Atoi(parts[1])
		}
		field = next()
	}
	return changes, page.Skip+len(changes) < files, nil
}

// parseChange reads one file of the first list. next returns the fields that follow the given one.
func parseChange(field string, next func() string) (Change, error) {
	change := Change{Status: Modified, Path: next()}
	var letter rune
	if _, err := fmt.Sscanf(field, ":%o %o %x %x %c", &change.OldMode, &change.Mode, &change.OldID, &change.ID, &letter); err != nil {
		return change, fmt.Errorf("read git's list of changes at %.200q: %w", field, err)
	}
	switch letter {
	case 'A':
		change.Status = Added
		change.OldID = object.None
	case 'D':
		change.Status = Deleted
		change.ID = object.None
	case 'R':
		change.Status = Renamed
		change.OldPath = change.Path
		change.Path = next()
	}
	return change, nil
}

func splitAtNUL(data []byte, _ bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return i + 1, data[:i], nil
	}
	return 0, nil, nil
}
