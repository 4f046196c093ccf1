package provenance

import (
	"cmp"
	"context"
	"regexp"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// maxCommits bounds the commits whose owners one search finds.
const maxCommits = 1_000_000

// revertedCommit finds the lines by which the server names the commits that a revert undoes.
var revertedCommit = regexp.MustCompile(`(?m)^This reverts commit ([0-9a-f]{40,64})`)

// assign gives an owner to the commits that an update was the first to bring.
func (s *search) assign(ctx context.Context, update loggedUpdate) error {
	if update.Landing.Source != object.None {
		if _, err := s.assignFrom(ctx, update.Landing.Source, update.User); err != nil {
			return err
		}
	}
	assigned, err := s.assignFrom(ctx, update.New, cmp.Or(s.ownerOf[update.Landing.Source], update.User))
	if err != nil || landing.Strategy(update.Landing.Strategy) != landing.Revert {
		return err
	}
	for _, id := range assigned {
		if err := s.noteRevert(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// assignFrom gives a user the commits that tip reaches, and that the repository did not have before. It returns them.
func (s *search) assignFrom(ctx context.Context, tip object.ID, user string) (assigned []object.ID, _ error) {
	for pending := []object.ID{tip}; len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if _, hasOwner := s.ownerOf[id]; hasOwner {
			continue
		}
		isOlder, err := hasCommit(ctx, id, s.older)
		if err != nil {
			return nil, err
		}
		if isOlder {
			continue
		}
		if len(s.ownerOf) >= maxCommits {
			return nil, errTooMuchHistory
		}
		s.ownerOf[id] = user
		assigned = append(assigned, id)
		parents, err := s.parentsOf(ctx, id)
		if err != nil {
			return nil, err
		}
		pending = append(pending, parents...)
	}
	return assigned, nil
}

// noteRevert notes what a commit undoes. The server must have made the commit, since a client can write any message.
func (s *search) noteRevert(ctx context.Context, revert object.ID) error {
	description, err := s.describe(ctx, revert)
	for _, match := range revertedCommit.FindAllStringSubmatch(description.Message, -1) {
		if id, err := s.format.ParseID(match[1]); err == nil {
			s.reverts[revert] = append(s.reverts[revert], id)
		}
	}
	return err
}
