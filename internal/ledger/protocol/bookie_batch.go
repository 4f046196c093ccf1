package protocol

// Batch is a group of changes that share one sync. Apply its fields in order. A
// crash or an error may leave any part of them done, but see Deletions. The batch
// is valid until Synced.
type Batch struct {
	// Entries may repeat stored ones. Writing one again must never lose the old copy.
	Entries []StoredEntry
	// States each replace the ledger's stored state.
	States []LedgerState
	// Deletions each replace the log's stored deletion. Then, and durable no earlier
	// than that, the entries and states of its ledgers up to that Seq are removed.
	Deletions []LedgerID
}

// StoredEntry is an entry and the ledger it belongs to.
type StoredEntry struct {
	Ledger LedgerID
	Entry
}

// group is a batch and the requests that wait for it.
type group struct {
	entries   []StoredEntry
	states    []LedgerState
	deletions []LedgerID
	waiting   []waiter
	bytes     int
}

type waiter struct {
	call   Call
	result Result
}

// waiterBytes is roughly the memory that a waiting request takes, besides its data.
const waiterBytes = 256

// Backlog is the memory, in bytes, of the requests that wait for a sync. A driver
// bounds it by not receiving while it is high.
func (b *Bookie) Backlog() int { return b.open.bytes + b.syncing.bytes }

func (b *Bookie) write(ledger LedgerID, e Entry) {
	b.open.entries = append(b.open.entries, StoredEntry{ledger, e})
	b.open.bytes += len(e.Data)
}

// save has the open group store whatever state the ledger has when its batch starts.
func (b *Bookie) save(l *bookieLedger) {
	if !l.queued {
		l.queued = true
		b.open.states = append(b.open.states, LedgerState{Ledger: l.now.Ledger})
	}
}

func (b *Bookie) afterSync(c Call, result Result) {
	b.open.waiting = append(b.open.waiting, waiter{c, result})
	b.open.bytes += waiterBytes
}

// startBatch keeps one batch in flight, so batches finish in order, and an older
// state never overwrites a newer one.
func (b *Bookie) startBatch() {
	if len(b.syncing.waiting) > 0 || len(b.open.waiting) == 0 {
		return
	}
	b.open, b.syncing = b.syncing, b.open
	g := &b.syncing
	states := g.states[:0]
	for _, s := range g.states {
		if l := b.ledgers[s.Ledger]; l != nil {
			l.queued = false
			states = append(states, l.now)
		}
	}
	g.states = states
	b.effects.Batch = &Batch{Entries: g.entries, States: g.states, Deletions: g.deletions}
}

// Synced reports that the batch is durable, or with an error that it may not be.
// After an error its requests fail, and the bookie goes on.
func (b *Bookie) Synced(err error) {
	g := &b.syncing
	for _, s := range g.states {
		if l := b.ledgers[s.Ledger]; l != nil && err == nil {
			l.synced = s
		}
	}
	for _, w := range g.waiting {
		if err != nil {
			w.result = Failed
		}
		b.answer(w.call, w.result)
	}
	*g = group{entries: emptied(g.entries), states: g.states[:0], waiting: emptied(g.waiting)}
}
