package bookie

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/ledger/chains"
	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
)

// watchEvery is how often a bookie looks in the bucket for deletions that it missed.
const watchEvery = time.Minute

// nobody is the peer of the requests that a bookie makes of itself.
const nobody protocol.Peer = 0

// purgeAll removes what is left of deleted ledgers: at the start, which finishes
// what a crash interrupted, and after each deletion.
func (b *Bookie) purgeAll(ctx context.Context) {
	for {
		err := errors.Join(b.shelf.purge(ctx, entrySpace), b.shelf.purge(ctx, stateSpace), b.shelf.Sync())
		if err != nil && ctx.Err() == nil {
			b.log.Warn("cannot remove deleted ledgers yet", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-b.deleted:
		case <-time.After(watchEvery):
		}
	}
}

// purge goes by stored deletions only. The store keeps changes in order, so after
// any crash a ledger is either whole or deleted.
func (s shelf) purge(ctx context.Context, space string) error {
	for log := range s.logs(space) {
		through, err := s.deletion(log)
		if err != nil {
			return err
		}
		for item := range s.List(logKey(space, log), "") {
			if _, numbers := splitKey(item.Key); be.Uint64(numbers) > through.Seq {
				break
			}
			if err := errors.Join(ctx.Err(), s.Delete(ctx, item.Key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// logs yields each log that has keys in a space, and skips the rest of its keys.
func (s shelf) logs(space string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for from, found := "", true; found; {
			found = false
			for item := range s.List(space, from) {
				log, _ := splitKey(item.Key)
				from, found = space+log+string('/'+1), yield(log)
				break
			}
		}
	}
}

// watchChains deletes the ledgers that left their chains while the bookie was away.
func (b *Bookie) watchChains(ctx context.Context) {
	for ctx.Err() == nil {
		for log := range b.shelf.logs(entrySpace) {
			if err := b.catchUp(ctx, log); err != nil && ctx.Err() == nil {
				b.log.Warn("cannot look for deleted ledgers", "log", log, "error", err)
			}
		}
		_ = backoff.Sleep(ctx, watchEvery) // The loop looks at ctx.
	}
}

// catchUp acts only on what a chain says of itself. A missing chain proves nothing:
// the bucket may have been put back from a backup.
func (b *Bookie) catchUp(ctx context.Context, log string) error {
	stored, err := chains.Load(ctx, b.bucket, chains.NameOf(log))
	if err != nil || stored.Log != log {
		return err
	}
	known, err := b.shelf.deletion(log)
	if err == nil && stored.Dropped().Seq > known.Seq {
		b.step(func() {
			b.rules.Receive(nobody, protocol.Request{Op: protocol.OpDelete, Bookie: b.ID(), Ledger: stored.Dropped()})
		})
	}
	return err
}
