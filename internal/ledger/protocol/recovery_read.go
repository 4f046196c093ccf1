package protocol

import "fmt"

// recoveryRead is what the ensemble has said about one entry.
type recoveryRead struct {
	// entry is set by the first good copy.
	entry Entry
	// noSuchEntry are fenced and lack the entry, so they never confirm it to the writer.
	noSuchEntry members
	// unreadable met a disk error or hold a bad copy. That is neither yes nor no.
	unreadable members
}

func (read *recoveryRead) found() bool { return read.entry.ID != 0 }

// receiveFence is W2ReceivesFencingReadLacResponse. Reading begins once no ack
// quorum is left unfenced.
func (r *Recoverer) receiveFence(lac EntryID, from members) {
	r.fenced |= from
	r.lac = max(r.lac, lac)
	if r.fenced.count() >= r.ledger.Quorum.blocking() {
		r.phase, r.start, r.fenced = reading, r.lac, 0
		r.readAhead()
	}
}

// readAhead is W2SendsReadRequests.
func (r *Recoverer) readAhead() {
	for len(r.reads) < r.options.ReadAhead {
		r.reads = append(r.reads, recoveryRead{})
		r.sendRead(len(r.reads)-1, r.ensemble().all())
	}
}

func (r *Recoverer) sendRead(i int, to members) {
	if read := &r.reads[i]; !read.found() {
		r.broadcast(to&^read.noSuchEntry, Request{Op: OpRecoveryRead, Entry: Entry{ID: r.lap() + 1 + EntryID(i)}})
	}
}

// receiveRead is W2ReceivesNonFinalRead.
func (r *Recoverer) receiveRead(resp Response, from members) {
	id := resp.Entry.ID
	if id <= r.lap() || id > r.lap()+EntryID(len(r.reads)) {
		return
	}
	switch read := &r.reads[id-r.lap()-1]; {
	case read.found():
	case resp.Result == OK && resp.Entry.Intact(r.ledger.ID):
		*read = recoveryRead{entry: resp.Entry}
	case resp.Result == NoSuchEntry:
		read.noSuchEntry |= from
	default:
		read.unreadable |= from
	}
	r.completeReads()
}

// completeReads is W2CompletesReadSuccessfully for each entry that was found, and
// W2CompletesReadWithNoSuchEntry for the first that can never reach an ack quorum.
func (r *Recoverer) completeReads() {
	for len(r.reads) > 0 && r.reads[0].found() {
		r.push(r.reads[0].entry)
		r.reads = popped(r.reads)
	}
	if len(r.reads) == 0 || r.reads[0].noSuchEntry.count() < r.ledger.Quorum.blocking() {
		r.readAhead()
		return
	}
	r.phase, r.reads = writingBack, nil
	r.ask(r.ensemble().all())
	r.closeIfWritten()
}

// stalledRead waits for every member that is up, since one copy would decide.
func (r *Recoverer) stalledRead() error {
	read := r.reads[0]
	lost := r.down | read.unreadable
	if lost|read.noSuchEntry != r.ensemble().all() {
		return nil
	}
	task := fmt.Sprintf("tell whether entry %d was confirmed", r.lap()+1)
	return r.stalled(task, r.ledger.Quorum.blocking(), read.noSuchEntry, lost)
}
