package receive

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo"
)

// Address is where a client sent its push.
type Address struct {
	// Site is the URL at which the client reaches the pages, or empty if that is not known.
	Site string
	// Name is the repository's name in the client's URL, which may be a former one.
	Name repo.Name
}

// renameNotice returns the lines that tell a client of its repository's current name, or "" if it used that name.
func (a Address) renameNotice(current repo.Name) string {
	if strings.EqualFold(a.Name.String(), current.String()) {
		return ""
	}
	return fmt.Sprintf("The repository %s was renamed to %s.\nPut the new name into your remote's URL, with \"git remote set-url\".\n", a.Name, current)
}
