package protocol

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// maxArchiveArguments is git's own limit.
const maxArchiveArguments = 63

// archiveOption matches the options of git archive that are served. The others
// name files or programs, which would be the server's.
var archiveOption = regexp.MustCompile(`^(-[0-9]+|-[lv]|--(list|verbose|worktree-attributes)?|--(format|prefix|mtime)(=.*)?)$`)

// ReadArchive reads the request of git archive --remote, and returns it for stock git to answer.
func ReadArchive(r io.Reader) (request []byte, err error) {
	count := 0
	err = readToFlush(pktline.NewReader(r), func(line string) error {
		argument, ok := strings.CutPrefix(line, "argument ")
		switch count++; {
		case !ok:
			return malformed("expected an argument, got", line)
		case count > maxArchiveArguments:
			return fmt.Errorf("%w: git archive takes at most %d arguments", ErrMalformed, maxArchiveArguments)
		case strings.HasPrefix(argument, "-") && !archiveOption.MatchString(argument):
			return malformed("git archive --remote takes --format, --prefix, --mtime, --list, --verbose and a level such as -9, not", argument)
		}
		request = pktline.AppendLine(request, line)
		return nil
	})
	return append(request, pktline.Flush...), err
}
