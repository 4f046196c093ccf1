package ledger

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
)

// Pulse returns the highest LAC that a ledger's bookies have heard of, and leaves
// its writer undisturbed. While that rises, the writer is alive. If too few answer
// to fence the ledger, the error is a *protocol.StalledError.
func (c *Client) Pulse(ctx context.Context, l protocol.Ledger) (protocol.EntryID, error) {
	_, _ = c.bookies(ctx) // For the addresses of those that have moved. The others are known.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var lac protocol.EntryID
	silent := slices.Clone(l.Current().Ensemble)
	for a := range c.inspectAll(ctx, l.Current().Ensemble, l.ID) {
		if a.err != nil {
			continue
		}
		lac = max(lac, protocol.EntryID(a.report.Lac))
		if silent = slices.DeleteFunc(silent, func(b protocol.BookieID) bool { return b == a.bookie }); len(silent) < l.Quorum.Ack {
			cancel()
		}
	}
	if need := len(silent) - l.Quorum.Ack + 1; need > 0 {
		return 0, &protocol.StalledError{Ledger: l.ID, Task: "fence it", Need: need, Bookies: silent}
	}
	return lac, nil
}
