package lss

import (
	"context"
	"fmt"
	"syscall"
)

// Scrub returns once no file holds any byte of a value that was deleted or
// overwritten before the call. It rewrites the whole log, while changes go on.
func (s *Store) Scrub(ctx context.Context) error { return s.doUpkeep(ctx, s.scrub) }

func (s *Store) scrub(ctx context.Context) error {
	if err := s.vacateLog(ctx); err != nil {
		return err
	}
	if err := s.shrink(ctx); err != nil {
		return err
	}
	for _, i := range s.pick(func(_ int, seg segment) bool { return seg.free() }) {
		if err := s.zeroIfFree(i); err != nil {
			return err
		}
	}
	// The head's segment may have been reused before its turn. Rolling zeroes the
	// rest of it, and the sync covers all the zeros.
	if err := locked(s, s.roll); err != nil {
		return err
	}
	if err := s.dropDeleted(); err != nil {
		return err
	}
	return s.haltOn(s.dir.SyncDir(valuesDir))
}

// vacateLog frees every segment that is in use when it is called.
func (s *Store) vacateLog(ctx context.Context) error {
	s.mu.Lock()
	last := s.head.Seq
	err := s.roll()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if err := s.settleLog(); err != nil {
		return err
	}
	old := func(_ int, seg segment) bool { return !seg.free() && seg.last <= last }
	if err := s.evacuateAll(ctx, old); err != nil {
		return err
	}
	if err := s.dropDeleted(); err != nil {
		return err
	}
	if left := s.pick(old); len(left) > 0 {
		return fmt.Errorf("segment %d cannot be emptied: %w", left[0], explainFull(syscall.ENOSPC))
	}
	return nil
}

// zeroIfFree holds mu while it writes, so that the log cannot enter the segment.
func (s *Store) zeroIfFree(i int) error {
	zeros := make([]byte, s.SegmentSize)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil && s.segments[i].free() {
		if _, err := s.file.WriteAt(zeros, s.segmentStart(i)); err != nil {
			s.halt(err)
		}
	}
	return s.working()
}
