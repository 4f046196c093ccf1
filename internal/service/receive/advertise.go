package receive

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

// Advertise writes the ref advertisement that begins a push. It creates nothing. It refuses a push
// that would not be allowed to create its repository, before the client sends the pack. client is the
// caller's User-Agent or SSH version line.
//
// A caller who may change only some refs is shown those and the default branch. That saves bytes and hides
// nothing, since the caller may fetch every ref. Every caller is also shown a few of that branch's ancestors.
func (s *Service) Advertise(ctx context.Context, name repo.Name, caller access.Caller, client string, w io.Writer) error {
	view, err := caller.OpenFor(ctx, s.Pusher.Repos, name, access.Write)
	missing := errors.Is(err, repo.ErrNotFound)
	if missing {
		err = s.Pusher.Creator.MayCreate(ctx, name)
	}
	if err != nil {
		return err
	}
	if missing || view.AnyFormat {
		return protocol.AdvertiseFirstPush(w, client)
	}
	refs, err := view.Refs(ctx)
	if err != nil {
		return err
	}
	listing := protocol.Listing{Format: view.Format, Refs: refs}
	shown := refname.Selection{access.AllRefs}
	if writable, all := caller.WritableRefs(view.CurrentName()); !all {
		shown = append(refname.Selection{view.Head}, writable...)
	}
	return listing.AdvertisePush(w, shown, s.ancestors.sample(ctx, view.Snapshot, refs.Get(view.Head).ID))
}

// findInPlace finds the commands that would create a ref which the caller may not change, and which already
// has the wanted value. Git sends those under --follow-tags, --tags and --all, because it was not shown the
// refs. It rewrites each into a command that changes nothing and so needs no grant, and returns the results.
func (s *Service) findInPlace(ctx context.Context, name repo.Name, caller access.Caller, commands []protocol.Command) map[protocol.Command]bool {
	createsUnshown := func(c protocol.Command) bool {
		return c.Old == object.None && c.New != object.None && caller.MayChange(name, c.Ref) != nil
	}
	if !caller.Has(access.Write, name) || !slices.ContainsFunc(commands, createsUnshown) {
		return nil
	}
	refs, err := s.latestRefs(ctx, name, caller)
	if err != nil {
		return nil // The push is then refused, since it lacks a grant.
	}
	inPlace := map[protocol.Command]bool{}
	for i, command := range commands {
		if createsUnshown(command) && refs.Get(command.Ref).ID == command.New {
			commands[i].Old = command.New
			inPlace[commands[i]] = true
		}
	}
	return inPlace
}

// latestRefs reads all refs, for commands about those that the advertisement left out.
func (s *Service) latestRefs(ctx context.Context, name repo.Name, caller access.Caller) (reftable.Stack, error) {
	view, err := caller.Open(ctx, s.Pusher.Repos, name)
	if err != nil {
		return nil, err
	}
	return view.Refs(ctx)
}
