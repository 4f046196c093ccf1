package lss

import "slices"

// Freeing space takes space: deletes are records, and so are checkpoints and
// moved values. So some segments are kept free. Puts must leave the whole
// reserve, deletes may take one segment of it, and upkeep may take all.
//
// Unless a method says otherwise, its caller holds mu.

// urgency says whether a caller's record may take the segment for deletes.
type urgency bool

const (
	ordinary urgency = false
	urgent   urgency = true
)

// reserve returns the number of segments to keep free.
func (s *Store) reserve() int {
	// Two checkpoints are kept while a third is written, and those that are kept
	// now may be smaller than their successors.
	bound := s.checkpointBound()
	checkpoints := 3*bound - min(bound, s.newer.Bound) - min(bound, s.older.Bound)
	const forCleaning, forDeletes = 1, 1
	return int(checkpoints/s.SegmentSize) + 1 + forCleaning + forDeletes
}

// admit checks that a caller's record may be appended.
func (s *Store) admit(r record, u urgency) error {
	if err := s.writable(); err != nil {
		return err
	}
	need := s.reserve()
	if u == urgent {
		if s.fits(r) {
			return nil
		}
	} else if !s.fits(r) {
		need++
	}
	return s.ensureFree(need)
}

// Room returns nil if a small Put would find room now. It takes mu.
func (s *Store) Room() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	return s.ensureFree(s.reserve() + 1)
}

// admitMove checks that a segment may be evacuated. Moving a full one gains
// nothing, so that must leave the part of the reserve that checkpoints need.
func (s *Store) admitMove(seg segment) error {
	if s.sparse(seg, compactFill) {
		return nil
	}
	return s.ensureFree(s.reserve() - 1)
}

// ensureFree grows the file until count segments are free.
func (s *Store) ensureFree(count int) error {
	if err := s.working(); err != nil {
		return err
	}
	for s.freeSegments < count {
		end := s.segmentStart(len(s.segments))
		if err := s.file.Reserve(end, s.SegmentSize); err != nil {
			_ = s.file.Truncate(end) // Part of a segment is of no use, but harmless.
			return explainFull(err)
		}
		s.segments = append(s.segments, segment{})
		s.freeSegments++
	}
	return nil
}

// settled reports whether a segment lies wholly before the older checkpoint, so
// that no recovery will replay it.
func (s *Store) settled(seg segment) bool { return !seg.free() && seg.last < s.older.Start.Seq }

// release frees the segments that nothing needs. The caller holds upkeep, not mu.
func (s *Store) release() {
	dead := s.pick(func(_ int, seg segment) bool { return s.settled(seg) && seg.live == 0 && seg.shrunk <= s.synced })
	if len(dead) == 0 {
		return
	}
	s.awaitReaders()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range dead {
		s.segments[i] = segment{warm: s.segments[i].warm}
	}
	s.freeSegments += len(dead)
	s.progress.Broadcast()
}

// segmentFilter is given a segment and its number, with mu held.
type segmentFilter func(int, segment) bool

// pick returns the segments that match, emptiest first. It takes mu.
func (s *Store) pick(match segmentFilter) []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var picked []int
	for i, seg := range s.segments {
		if match(i, seg) {
			picked = append(picked, i)
		}
	}
	slices.SortStableFunc(picked, func(a, b int) int { return int(s.segments[a].live - s.segments[b].live) })
	return picked
}

// surplus returns the number of free segments beyond the reserve.
func (s *Store) surplus() int { return s.freeSegments - s.reserve() }

// truncate cuts surplus segments from the end of the file.
func (s *Store) truncate() error {
	count := len(s.segments)
	for surplus := s.surplus(); surplus > 0 && s.segments[count-1].free(); surplus-- {
		count--
	}
	if err := s.working(); err != nil || count == len(s.segments) {
		return err
	}
	s.freeSegments -= len(s.segments) - count
	s.segments = s.segments[:count]
	return s.file.Truncate(s.segmentStart(count))
}
