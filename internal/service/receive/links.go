package receive

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

// maxLinks is for how many new branches one push prints a link.
const maxLinks = 3

// compareLinks returns the lines that lead to the compare pages of the branches that a push created, or "".
// A branch's name appears only in its URL, where it is escaped.
func (s *Service) compareLinks(ctx context.Context, name repo.Name, site string, request *protocol.Push, verdicts []error) string {
	var links []string
	var head string
	for i, command := range request.Commands {
		if verdicts[i] != nil || command.Old != object.None || command.New == object.None || !refname.IsBranch(command.Ref) {
			continue
		}
		if head == "" {
			head = s.defaultBranch(ctx, name)
			if head == "" {
				return ""
			}
		}
		if command.Ref == head {
			continue
		}
		query := url.Values{"to": {refname.Revision(request.Format, command.Ref)}}
		links = append(links, fmt.Sprintf("  %s/%s/compare?%s\n", site, name, query.Encode()))
		if len(links) == maxLinks {
			break
		}
	}
	if len(links) == 0 {
		return ""
	}
	return "Compare with the default branch:\n" + strings.Join(links, "")
}

// defaultBranch returns the default branch as this node last saw it, which takes no round trip after a push.
// It returns "" if the repository cannot be read.
func (s *Service) defaultBranch(ctx context.Context, name repo.Name) string {
	found, err := s.Pusher.Repos.FindLive(ctx, name, (*publish.Repo).Known)
	if err != nil || found == nil {
		return ""
	}
	known, err := found.Known(ctx)
	if err != nil {
		return ""
	}
	return known.Head
}
