package protocol

// probes are rounds of asking the ensemble "not fenced?". One is in flight at a
// time, and all who ask meanwhile share the next.
//
// A recoverer fences a member of every ack quorum of the published ensemble before
// it closes. So if an ack quorum of that ensemble is not fenced, no recovery had
// finished when the round began. While a swap is outstanding the writer does not
// know which ensemble is published, and rounds wait.
type probes struct {
	wanted, sent, proven uint64
	// unfenced have answered round sent.
	unfenced members
}

// Probe returns a round that begins after this call. Once Unfenced reaches it,
// the log had no later ledger at the time of the call. If the writer is Done
// before that, ask its successor.
func (w *Writer) Probe() uint64 {
	round := w.probes.sent + 1
	w.probes.wanted = round
	w.nextProbe()
	return round
}

// Unfenced returns the last round that an ack quorum answered with "not fenced".
func (w *Writer) Unfenced() uint64 { return w.probes.proven }

func (w *Writer) nextProbe() {
	if w.probes.proven == w.probes.sent {
		w.restartProbe()
	}
}

// restartProbe begins a round if anyone waits. It stands in for any round in flight.
func (w *Writer) restartProbe() {
	if p := &w.probes; w.phase == writing && p.wanted > p.proven {
		p.sent, p.unfenced = p.sent+1, 0
		w.sendProbe(w.ensemble().all())
	}
}

func (w *Writer) sendProbe(to members) {
	if p := &w.probes; p.sent > p.proven {
		w.broadcast(to, Request{Op: OpProbe, Round: p.sent})
	}
}

func (w *Writer) receiveProbe(round uint64, from members) {
	p := &w.probes
	if w.phase != writing || round != p.sent || round == p.proven {
		return
	}
	p.unfenced |= from
	if p.unfenced.count() >= w.ledger.Quorum.Ack {
		p.proven, p.unfenced = round, 0
		w.nextProbe()
	}
}
