package faulty

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Op is a kind of call.
type Op string

// The calls of a store. Keys, ListPage and KeysPage count as a List.
const (
	Create Op = "create"
	Open   Op = "open"
	List   Op = "list"
	Delete Op = "delete"
	Load   Op = "load"
	Swap   Op = "swap"
	Flush  Op = "flush"
	Scrub  Op = "scrub"
)

// Call is a call that has not yet reached the store.
type Call struct {
	Op  Op
	Key string
	// Data is what a Swap would store.
	Data []byte
}

// Outcome is what becomes of a call. A read that is not Answered fails as unavailable.
type Outcome int

const (
	// Answered means that the call has no fault.
	Answered Outcome = iota
	// Refused has no effect, and says so.
	Refused
	// ReplyLost takes effect, but the caller cannot tell. A stream breaks off.
	ReplyLost
	// RequestLost has no effect, but the caller cannot tell.
	RequestLost
	// Late takes effect after the caller has given up, even after it has crashed.
	Late
)

// Unknown reports whether the caller of a write cannot tell if it took effect.
func (o Outcome) Unknown() bool { return o >= ReplyLost }

// Fault is a Policy's decision. The zero Fault lets the call succeed.
type Fault struct {
	Outcome Outcome
	// Crash makes this the node's last call. All later ones are refused.
	Crash bool
	// Pause, if set, runs before a Late write takes effect, and otherwise before the reply.
	Pause func()
}

func (f Fault) pause() {
	if f.Pause != nil {
		f.Pause()
	}
}

// Policy decides which fault to inject into a call. The call waits until the policy returns.
type Policy func(context.Context, Call) Fault

// Rates are how many calls in a thousand get each fault.
type Rates struct {
	Refused, Crash int
	// Unknown is the rate of each of the three unknown outcomes of a swap. Other calls are far more
	// frequent, and get a tenth of that rate.
	Unknown int
	// Delayed applies to the request and, independently, to the reply.
	Delayed int
}

// Random returns a policy that draws from r. The caller must not use r afterwards.
func Random(r *rand.Rand, rates Rates) Policy {
	var mu sync.Mutex
	return func(_ context.Context, call Call) Fault {
		mu.Lock()
		outcome := rates.outcome(r, call.Op)
		before, after := rates.delay(r), rates.delay(r)
		if outcome == Late {
			after = time.Duration(r.Int64N(1<<r.IntN(8)*100)) * 10 * time.Microsecond
		}
		// A crash is most likely to expose a bug just after a swap whose outcome is unknown.
		crash := r.IntN(1000) < rates.Crash || call.Op == Swap && outcome.Unknown() && r.IntN(10) < rates.Crash
		mu.Unlock()
		time.Sleep(before)
		return Fault{outcome, crash, func() { time.Sleep(after) }}
	}
}

func (rates Rates) outcome(r *rand.Rand, op Op) Outcome {
	unknown := rates.Unknown
	if op == Swap {
		unknown *= 10
	}
	roll := r.IntN(10_000)
	for outcome, share := range []int{Refused: 10 * rates.Refused, ReplyLost: unknown, RequestLost: unknown, Late: unknown} {
		roll -= share
		if roll < 0 {
			return Outcome(outcome)
		}
	}
	return Answered
}

// Most delays reorder neighbouring calls. A few are long enough for a whole garbage collection to run.
func (rates Rates) delay(r *rand.Rand) time.Duration {
	switch roll := r.IntN(1000); {
	case roll >= rates.Delayed:
		return 0
	case roll < rates.Delayed/50:
		return time.Duration(r.Int64N(int64(80 * time.Millisecond)))
	}
	return time.Duration(r.Int64N(int64(2 * time.Millisecond)))
}
