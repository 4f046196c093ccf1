package blobs

// Missed reports whether a Block or a Prefetch of this Source has asked for something that was neither
// in memory nor on the disk. Until then, prefetching gains little.
func (s *Source) Missed() bool { return s.missed }
