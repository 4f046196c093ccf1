package lss

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// closeBudget is how long Close may spend on giving space back.
const closeBudget = 2 * time.Second

// Close syncs all changes, writes a checkpoint and sets the clean-shutdown flag.
// Calling it again gives the same result.
func (s *Store) Close() error {
	s.closing.Do(func() {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		s.stopUpkeep()
		s.upkeep.Lock()
		defer s.upkeep.Unlock()
		err := s.shutDown()
		s.awaitReaders()
		s.closeErr = errors.Join(err, s.file.Close(), s.lock.Close())
	})
	return s.closeErr
}

func (s *Store) shutDown() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeBudget)
	defer cancel()
	_ = s.compactIfWasteful(ctx) // The next run can finish this, and a failed disk shows below.
	if err := s.Sync(); err != nil {
		return err
	}
	// Without a checkpoint the next opening is slower, but nothing is lost.
	if err := s.checkpoint(); err != nil && !errors.Is(err, ErrFull) {
		return err
	}
	if err := s.seal(); err != nil {
		return err
	}
	return cmp.Or(s.root.SetClean(true), s.removeDeadFiles())
}
