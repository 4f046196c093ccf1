package merge

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const (
	// maxListedPaths is how many paths a Conflict holds, and maxNamedPaths how many its text names.
	maxListedPaths = 1000
	maxNamedPaths  = 10
)

// Conflict is the error for changes that cannot be merged.
type Conflict struct {
	// Paths are the first of the paths that conflict, in order. Count is how many there are in all.
	Paths []string
	Count int
}

// NewConflict returns an error with the code fault.Conflict that wraps a *Conflict.
func NewConflict(paths []string) error {
	return fault.Errorf(fault.Conflict, "%w", &Conflict{Paths: paths[:min(len(paths), maxListedPaths)], Count: len(paths)})
}

func (c *Conflict) Error() string {
	if c.Count == 0 {
		return "conflict: a directory was split up, and git cannot tell where the files that were added to it belong"
	}
	var named []string
	for _, path := range c.Paths[:min(len(c.Paths), maxNamedPaths)] {
		named = append(named, fmt.Sprintf("%.200q", path))
	}
	if more := c.Count - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return "conflict in " + strings.Join(named, ", ")
}
