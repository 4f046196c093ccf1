package upload

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// fetch answers one request of a fetch. Identical requests share one answer, which is cached, so a slow
// client holds neither a slot nor the memory of a plan.
//
// The view checked decides what the client may ask for, and view answers. They differ only on a connection.
func (s *Service) fetch(ctx context.Context, open Opener, checked, view *access.View, fetch *protocol.Fetch, w keepalive.Flusher) error {
	if fetch.IsEmpty() {
		return nil
	}
	// Until the answer begins, empty packets stop the client from timing out.
	out := &keepAliveStopper{Flusher: &packWatcher{Flusher: w, request: trace.From(ctx)}, sender: &keepalive.Sender{}}
	if fetch.SidebandAll {
		out.sender = keepalive.Start(w, s.KeepAlive, pktline.Progress.Append(nil, nil))
	}
	err := orAskForToken(checked, s.restrict(ctx, checked, fetch))
	if err == nil {
		err = s.Responses.Serve(ctx, responseKey(view, fetch), out, func(ctx context.Context, w cache.Output) error {
			a := &answer{Service: s, view: view, fetch: fetch, out: w}
			return a.produce(ctx)
		})
	}
	out.sender.Stop()
	if err != nil && fetch.AwaitsPack() && ctx.Err() == nil {
		err = errorInPack(fetch, err)
	}
	return writeMidAnswerError(ctx, w, explainIfSwept(open, view, err))
}

// responseKey covers all that the answer to a restricted fetch depends on, which is the same for
// every caller. An unrelated push does not change the key: while Prunes is unchanged, a stored
// object stays stored, with all that it reaches.
func responseKey(view *access.View, fetch *protocol.Fetch) cache.Key {
	var refsSeq uint64
	switch {
	case fetch.Deepen.Relative:
		refsSeq = view.Seq
	case fetch.IncludeTags:
		refsSeq = view.TagsSeq
	}
	request := fetch.Digest()
	state := fmt.Appendf(request[:], "%d %d", view.Prunes, refsSeq)
	return cache.Key{Repo: view.Repo, Digest: sha256.Sum256(state), Derived: true}
}

// keepAliveStopper stops the keep-alive packets before the first byte of the answer.
type keepAliveStopper struct {
	keepalive.Flusher
	sender *keepalive.Sender
}

func (w *keepAliveStopper) Write(p []byte) (int, error) {
	w.sender.Stop()
	return w.Flusher.Write(p)
}
