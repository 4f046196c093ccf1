// Package backoff paces loops: those that try again after a failure, and those that
// run from time to time.
package backoff

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// Policy says how often something is tried, and how long the pauses between tries are.
type Policy struct {
	// Limit is the most tries.
	Limit int
	// Immediate is how many of the first failures are retried without a pause.
	Immediate int
	// First is the first pause, and each later one is twice the last, up to Longest.
	// If they are zero, there are no pauses.
	First, Longest time.Duration
}

// Standard returns a policy whose first retry is immediate, since most failures are a lost race. Its later
// pauses grow from 5 ms to one second.
func Standard(limit int) Policy {
	return Policy{Limit: limit, Immediate: 1, First: 5 * time.Millisecond, Longest: time.Second}
}

// Pause is how long to wait after some failures in a row.
func (p Policy) Pause(failures int) time.Duration {
	if failures <= p.Immediate {
		return 0
	}
	doublings := failures - p.Immediate - 1
	if p.First > p.Longest>>doublings {
		return p.Longest
	}
	return p.First << doublings
}

// Tries yields the number of each try, from 0. It stops at the limit, or if ctx ends
// during a pause. Each pause is cut by up to half, at random, so that competing callers drift apart.
func (p Policy) Tries(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		for try := range p.Limit {
			pause := p.Pause(try)
			if pause > 0 && Sleep(ctx, pause-rand.N(pause/2+1)) != nil {
				return
			}
			if !yield(try) {
				return
			}
		}
	}
}

// Retry calls work again for as long as it fails with one of the given errors. It returns the error of the
// last call, even if ctx has ended since.
func (p Policy) Retry(ctx context.Context, work func() error, retried ...error) (err error) {
	for range p.Tries(ctx) {
		err = work()
		if !slices.ContainsFunc(retried, func(target error) bool { return errors.Is(err, target) }) {
			break
		}
	}
	return err
}

// Tries is the Tries of the Standard policy.
//
// It must not be inlined. Go 1.26.8 inlines it into some packages' instances of a generic caller and not into
// others, so they disagree on whether an argument escapes. The linker keeps one instance, and a caller then crashes.
//
//go:noinline
func Tries(ctx context.Context, limit int) iter.Seq[int] { return Standard(limit).Tries(ctx) }
