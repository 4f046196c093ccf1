package webhook

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

const (
	// newsEvery is how soon a node learns of a webhook that was added through another.
	newsEvery = 2 * time.Second
	// A round of the patrol takes patrolStep for each repository, and then rests.
	patrolStep = 100 * time.Millisecond
	patrolRest = 10 * time.Second
	// troublePause follows an error of the store.
	troublePause = 5 * time.Second
)

// courier is a node's handle on one webhook. It has a goroutine of its own while
// the webhook is behind, so that a slow receiver holds up no other.
type courier struct {
	entry
	// settled is a manifest at which there was nothing to do.
	settled manifest.Link

	// Service.mu guards these. stop is nil unless the goroutine runs, and again
	// asks it for another look before it ends.
	stop  context.CancelFunc
	again bool
}

// Start makes the node deliver.
func (s *Service) Start() {
	loaded := make(chan struct{})
	s.running.Go(func() { s.followIndex(loaded) })
	s.running.Go(func() {
		<-loaded
		s.patrol()
	})
}

// Close interrupts the deliveries under way, and frees their leases.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	s.client.CloseIdleConnections()
}

// Notice has the webhooks of a repository that moved looked at. It never blocks.
func (s *Service) Notice(moved *snapshot.Snapshot) { s.wakeRepo(moved.Repo) }

func (s *Service) wakeRepo(id manifest.RepoID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.couriers[id] {
		s.wake(c)
	}
}

// wake needs s.mu.
func (s *Service) wake(c *courier) {
	if c.again = c.stop != nil; c.again || s.ctx.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	c.stop = stop
	s.running.Go(func() {
		defer stop()
		s.run(ctx, c)
	})
}

func (s *Service) run(ctx context.Context, c *courier) {
	for ctx.Err() == nil {
		pause, done, err := s.attend(ctx, c)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("webhook held up", "repository", c.Repo.String(), "webhook", c.ID, "error", err)
			pause = troublePause
		}
		if done && s.rest(c) {
			return
		}
		_ = backoff.Sleep(ctx, pause) // The loop's condition sees to it.
	}
}

// rest reports whether c's goroutine is to end, as it is unless c was woken meanwhile.
func (s *Service) rest(c *courier) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.again {
		c.again = false
		return false
	}
	c.stop = nil
	return true
}

// patrol finds the changes whose node died before it could deliver them.
func (s *Service) patrol() {
	for s.ctx.Err() == nil {
		s.mu.Lock()
		ids := slices.Collect(maps.Keys(s.couriers))
		s.mu.Unlock()
		for _, id := range ids {
			if s.wakeRepo(id); backoff.Sleep(s.ctx, patrolStep) != nil {
				return
			}
		}
		_ = backoff.Sleep(s.ctx, patrolRest) // The loop's condition sees to it.
	}
}

func (s *Service) reindex() {
	select {
	case s.indexed <- struct{}{}:
	default:
	}
}

// followIndex keeps a courier for each listed webhook. It closes loaded after its
// first try, and leaves what that found to the patrol's pace.
func (s *Service) followIndex(loaded chan<- struct{}) {
	var known news
	err := s.readIndex(&known, false)
	close(loaded)
	for reported := false; s.ctx.Err() == nil; err = s.readIndex(&known, true) {
		if err != nil && !reported {
			s.log.Warn("cannot read the list of webhooks", "error", err)
		}
		reported = err != nil
		select {
		case <-s.indexed:
		case <-time.After(newsEvery):
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Service) readIndex(known *news, wake bool) (failed error) {
	latest, err := s.index.news(s.ctx)
	if err != nil {
		return err
	}
	for shard, count := range latest {
		if count == known[shard] {
			continue
		}
		entries, err := s.index.shard(s.ctx, shard)
		if failed = errors.Join(failed, err); err == nil {
			s.enlist(shard, entries, wake)
			known[shard] = count
		}
	}
	return failed
}

// enlist makes the couriers of a shard those of its entries.
func (s *Service) enlist(shard int, entries []entry, wake bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := map[entry]*courier{}
	for id, couriers := range s.couriers {
		if shardOf(id) == shard {
			for _, c := range couriers {
				old[c.entry] = c
			}
			delete(s.couriers, id)
		}
	}
	for _, e := range entries {
		c := old[e]
		if delete(old, e); c == nil {
			if c = (&courier{entry: e}); wake {
				s.wake(c)
			}
		}
		s.couriers[e.Repo] = append(s.couriers[e.Repo], c)
	}
	for _, c := range old {
		if c.stop != nil {
			c.stop()
		}
	}
}
