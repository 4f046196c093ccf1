package protocol

import (
	"fmt"
	"slices"
)

// replicator is what the specification's two writers share: it brings entries to
// an ack quorum of the current fragment, and confirms them in order.
type replicator struct {
	swapper
	ledger Ledger
	// down members are sent nothing until they return.
	down members
	lac  EntryID
	// pending holds the entries after lac, in order.
	pending      []pendingAdd
	pendingBytes int
	err          error
}

type pendingAdd struct {
	entry     Entry
	confirmed members
}

// Ledger returns the metadata that the machine works with.
func (r *replicator) Ledger() Ledger { return r.ledger }

// Err returns why the machine stopped, or nil if it has not failed.
func (r *replicator) Err() error { return r.err }

// Down lists the members that have failed, and have neither returned nor been replaced.
func (r *replicator) Down() []BookieID {
	if r.down == 0 {
		return nil
	}
	return r.ensemble().names(r.down)
}

func (r *replicator) ensemble() Ensemble { return r.ledger.Current().Ensemble }

// sender returns the member that a response is from. The set is empty for a late
// response from a replaced bookie, which must count neither for nor against anyone.
func (r *replicator) sender(resp Response) members {
	if resp.Ledger != r.ledger.ID {
		return 0
	}
	return r.ensemble().member(resp.Bookie)
}

// broadcast sends a request to those of the members that are not down.
func (r *replicator) broadcast(to members, req Request) {
	req.Ledger = r.ledger.ID
	for i, b := range r.ensemble() {
		if (to &^ r.down).has(i) {
			req.Bookie = b
			r.send(req)
		}
	}
}

// lap is the last add pushed.
func (r *replicator) lap() EntryID { return r.lac + EntryID(len(r.pending)) }

func (r *replicator) push(e Entry) {
	r.pending = append(r.pending, pendingAdd{entry: e})
	r.pendingBytes += len(e.Data)
}

// sendPending is SendPendingAddOp, for all pending adds at once.
func (r *replicator) sendPending(to members, op Op, lac EntryID) {
	for _, add := range r.pending {
		r.broadcast(to&^add.confirmed, Request{Op: op, Entry: add.entry, LAC: lac})
	}
}

// confirm is AddToConfirmed.
func (r *replicator) confirm(id EntryID, by members) {
	if id > r.lac && id <= r.lap() {
		r.pending[id-r.lac-1].confirmed |= by
	}
}

// advance raises the LAC to MaxContiguousConfirmedEntry.
func (r *replicator) advance() {
	for len(r.pending) > 0 && r.pending[0].confirmed.count() >= r.ledger.Quorum.Ack {
		r.lac++
		r.pendingBytes -= len(r.pending[0].entry.Data)
		r.pending = popped(r.pending)
	}
}

// changedEnsemble is the first half of ChangeEnsemble: the ledger in which spare
// takes old's position after the LAC. ErrInvalidFragment is InvalidEnsembleChange.
func (r *replicator) changedEnsemble(old, spare BookieID) (Ledger, error) {
	ensemble := slices.Clone(r.ensemble())
	i := slices.Index(ensemble, old)
	if i < 0 || old == spare {
		return Ledger{}, fmt.Errorf("%w: %s cannot replace %s in %v", ErrEnsemble, spare, old, ensemble)
	}
	ensemble[i] = spare
	if err := ensemble.check(r.ledger.Quorum); err != nil {
		return Ledger{}, err
	}
	return r.ledger.withFragment(Fragment{First: r.lac + 1, Ensemble: ensemble})
}

// adopt is the second half: what the replaced member confirmed of the pending
// adds no longer counts. It returns the new member.
func (r *replicator) adopt(changed Ledger) members {
	var fresh members
	for i, b := range changed.Current().Ensemble {
		if b != r.ensemble()[i] {
			fresh |= 1 << i
		}
	}
	r.ledger = changed
	r.down &^= fresh
	for i := range r.pending {
		r.pending[i].confirmed &^= fresh
	}
	return fresh
}

// stalled returns an error if a task needs more members than have done it or are
// still expected to. Those in lost are not.
func (r *replicator) stalled(task string, need int, done, lost members) error {
	lost &^= done
	missing := need - (r.ensemble().all() &^ lost).count()
	if missing <= 0 {
		return nil
	}
	return &StalledError{Ledger: r.ledger.ID, Task: task, Need: missing, Bookies: r.ensemble().names(lost)}
}

// end lets go of all that a finished machine no longer needs.
func (r *replicator) end(err error) {
	r.err, r.proposal = err, nil
	r.down, r.pending, r.pendingBytes = 0, nil, 0
}
