package upload

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/refkeeper/refkeeper/internal/cache"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/keepalive"
	"github.com/refkeeper/refkeeper/internal/reftable"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

var errNotOurs = errors.New("upload-pack: not our ref")

func (s *Service) fetch(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch, w keepalive.Flusher) error {
	key, err := responseKey(ctx, snap, fetch)
	if err != nil {
		return err
	}
	// Until git speaks, as while a cold node downloads, only this keeps the client waiting.
	out := &watched{Flusher: w, pulse: &keepalive.Pulse{}}
	if fetch.SidebandAll {
		out.pulse = keepalive.Start(w, s.KeepAlive, pktline.Progress.Append(nil, nil))
	}
	err = s.Responses.Serve(ctx, key, out, func(ctx context.Context, w cache.Output) error {
		if err := catchUp(ctx, snap, fetch, w); !errors.Is(err, pack.ErrDeclined) {
			return err
		}
		return w.InTurn(ctx, s.Git.Fetches, func() error { return s.build(ctx, snap, fetch, w) })
	})
	out.pulse.Stop()
	return tellFailure(ctx, w, err)
}

// responseKey checks the wants, and names everything else that the answer depends
// on. An unrelated push changes none of it: while the prune count stands, an
// object that is here stays, with all that it reaches.
func responseKey(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch) (cache.Key, error) {
	objects, err := snap.Objects(ctx)
	if err != nil {
		return cache.Key{}, err
	}
	defer objects.Close()
	for _, want := range fetch.Wants {
		if _, ok := objects.Type(want); !ok {
			return cache.Key{}, fmt.Errorf("%w %s", errNotOurs, snap.Format.AppendID(nil, want))
		}
	}
	var refs uint64
	switch {
	case fetch.NeedsRefs:
		refs = snap.Seq
	case fetch.NeedsTags:
		refs = snap.TagsSeq
	}
	state := fmt.Appendf(nil, "%d %d %d ", fetch.Version, snap.Prunes, refs)
	for i, offer := range slices.Concat(fetch.Haves, fetch.Shallows) {
		if _, ok := objects.Type(offer); ok {
			state = binary.AppendUvarint(state, uint64(i))
		}
	}
	request := sha256.Sum256(fetch.Request)
	return cache.Key{Repo: snap.Repo, Digest: sha256.Sum256(append(request[:], state...)), Derived: true}, nil
}

func (s *Service) build(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch, w io.Writer) error {
	refs, err := refsFor(ctx, snap, fetch)
	if err != nil {
		return err
	}
	return s.relayGit(ctx, snap, refs, w, func(view *stock.View, out io.Writer) error {
		if fetch.NeedsRefs {
			if err := view.SetHead(snap.Head); err != nil {
				return err
			}
		}
		return s.Git.UploadPack(ctx, view, fetch, s.KeepAlive, out)
	})
}

// relayGit passes on the packets that run writes.
func (s *Service) relayGit(ctx context.Context, snap *snapshot.Snapshot, refs iter.Seq[reftable.Ref], w io.Writer, run func(*stock.View, io.Writer) error) error {
	out, ran := &relay{w: w}, false
	err := snap.WithViewWhile(ctx, refs, func() bool { return !out.released }, func(view *stock.View) error {
		out.restart()
		ran = true
		return run(view, out)
	})
	if err != nil && (ctx.Err() != nil || !ran) {
		return err
	}
	return out.end(err)
}

// refsFor shows git no more refs than the answer depends on, so that a fetch does
// not pay for a million others.
func refsFor(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch) (iter.Seq[reftable.Ref], error) {
	if !fetch.NeedsRefs && !fetch.NeedsTags {
		return nil, nil
	}
	refs, err := snap.Refs(ctx)
	if fetch.NeedsRefs {
		return refs.Scan(""), err
	}
	return func(yield func(reftable.Ref) bool) {
		for tag := range refs.Scan(refname.Tags) {
			if tag.Peeled != object.None && !yield(tag) {
				return
			}
		}
	}, err
}

// watched stops a pulse before the first byte of the answer.
type watched struct {
	keepalive.Flusher
	pulse *keepalive.Pulse
}

func (w *watched) Write(p []byte) (int, error) {
	w.pulse.Stop()
	return w.Flusher.Write(p)
}
