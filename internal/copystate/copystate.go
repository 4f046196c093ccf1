// Package copystate is what a store remembers of having been the destination of a copy.
package copystate

// The keys that a copy keeps in its destination.
const (
	Prefix = "copy/"
	// Key has the State.
	Key = Prefix + "state"
	// ReceiptPrefix begins the empty keys by which a copy knows which records it wrote.
	ReceiptPrefix = Prefix + "receipts/"
)

// State is zero in a store that no copy has written to.
type State struct {
	ID string `json:"id"`
	// Finished says that the last copy ran to its end, so that the store once
	// held each value that it has a receipt for.
	Finished bool `json:"finished"`
}

// Interrupted reports whether the last copy is still running, or was cut off.
func (s State) Interrupted() bool { return s.ID != "" && !s.Finished }
