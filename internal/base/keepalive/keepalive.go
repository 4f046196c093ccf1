// Package keepalive sends periodic packets during long work, so that a client and the proxies in
// between do not time out.
package keepalive

import (
	"io"
	"sync"
	"time"
)

// Flusher is a buffered writer.
type Flusher interface {
	io.Writer
	Flush() error
}

// Unbuffered returns a Flusher for a writer that holds nothing back.
func Unbuffered(w io.Writer) Flusher { return unbuffered{w} }

type unbuffered struct{ io.Writer }

func (unbuffered) Flush() error { return nil }

// Sender sends a packet at an interval. It needs no goroutine between packets. The zero Sender is stopped.
type Sender struct {
	w      Flusher
	every  time.Duration
	packet []byte

	mu    sync.Mutex
	timer *time.Timer // Nil once stopped.
}

// Start begins to send packet to w. Until Stop, all other writes to w must go
// through Send or Write.
func Start(w Flusher, every time.Duration, packet []byte) *Sender {
	s := &Sender{w: w, every: every, packet: packet}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(every, func() { s.Send(s.packet) })
	return s
}

// Send writes and flushes whole packets, unless Stop was called. It ignores errors, because the code that
// writes the response will notice a broken connection.
func (s *Sender) Send(packets []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		return
	}
	if _, err := s.w.Write(packets); err == nil && s.w.Flush() == nil {
		s.timer.Reset(s.every)
	}
}

// Write writes whole packets, without flushing them. It must not be called after Stop.
func (s *Sender) Write(packets []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Reset(s.every)
	return s.w.Write(packets)
}

// Stop returns once nothing more will be sent. It may be called again.
func (s *Sender) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
