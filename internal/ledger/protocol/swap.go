package protocol

// Outcome is how a swap ended.
type Outcome uint8

const (
	// Unknown means that the swap may have taken effect, or may yet. Report it for
	// every error but a conflict.
	Unknown Outcome = iota
	// Won means that the new chain is stored.
	Won
	// Conflict means that the stored chain was not the expected one.
	Conflict
)

// swapper publishes changes to the end of a chain, one at a time.
type swapper struct {
	outbox
	// chain is the newest stored chain that is known.
	chain Chain
	// proposal is the change whose outcome is awaited, if any.
	proposal *proposal
}

// proposal holds the arguments of Chain.with.
type proposal struct {
	last Ledger
	next *Plan
}

// verdict is what became of a proposal.
type verdict uint8

const (
	undecided verdict = iota
	published
	overtaken
)

// Chain returns the newest stored chain that the machine knows of.
func (s *swapper) Chain() Chain { return s.chain }

func (s *swapper) propose(last Ledger, next *Plan) {
	s.proposal = &proposal{last, next}
	proposed := s.proposed()
	s.effects.Swap = &proposed
}

func (s *swapper) proposed() Chain { return s.chain.with(s.proposal.last, s.proposal.next) }

// swapped takes a swap's outcome. A conflict proves no more than an unknown
// outcome does, because an earlier try of the same swap may be what it met.
func (s *swapper) swapped(outcome Outcome) verdict {
	switch {
	case s.proposal == nil:
		return undecided
	case outcome == Won:
		return s.loaded(s.proposed())
	}
	s.effects.Load = true
	return undecided
}

// loaded settles the proposal by the last stored ledger, which bears its writer's nonce.
func (s *swapper) loaded(stored Chain) verdict {
	if s.proposal == nil {
		return undecided
	}
	before, _ := s.chain.Last()
	wanted, _ := s.proposed().Last()
	found, _ := stored.Last()
	s.chain = stored
	if found.equal(before) {
		// Either the counter stands, and this repeats a swap that may still land,
		// or a trim raised it, and that swap never will.
		s.propose(s.proposal.last, s.proposal.next)
		return undecided
	}
	s.proposal = nil
	if found.equal(wanted) {
		return published
	}
	return overtaken
}
