package keys

// Kind is one row of the table of keys. No valid field is zero, so that a test can find a field
// that was forgotten.
type Kind struct {
	// Name is the key or, if it ends in a slash, the prefix of the keys. ID stands for a
	// repository's id.
	Name  string
	Space Space
	Copy  Copy
	Drain Drain
	Check Check
	Sweep Sweep
}

// Space is which of a store's two key spaces holds the key.
type Space uint8

// A key of a kind that this program does not know may be in either.
const (
	Mutable Space = iota + 1
	Immutable
	Unknown
)

// Copy is what "store copy" and "store salvage" do with a key.
type Copy uint8

// If a record was changed in the destination, the whole copy is refused, except where a constant
// says otherwise.
const (
	CopyPlain          Copy = iota + 1 // The key is always copied.
	CopyWithRepository                 // The key is copied only if its repository is.
	CopySetting                        // Any server may write the key, so a value that the destination has written is kept.
	CopyOverwrite                      // Nodes rewrite the key by themselves, so the source's value replaces the destination's.
	CopyUncompared                     // Like CopyOverwrite, but the key may also exist in the destination alone.
	CopyFirst                          // The key is copied first, so that an older server refuses to open the destination.
	CopyLast                           // The key is a witness, and is copied after the key that it vouches for.
	CopyNever                          // The key describes one store and not its content, so it is not compared either.
)

// Drain is how the ledger tier, a write-ahead log in front of the bucket, copies a key's writes to
// the bucket.
type Drain uint8

// The tier drains immutable keys, then mutable ones, then witnesses.
const (
	DrainPlain             Drain = iota + 1
	DrainFirst                   // The key is drained before the other mutable keys.
	DrainPolled                  // The key is read often and may never be written, so the tier remembers its absence.
	DrainPolledWithWitness       // Like DrainPolled, for both the key and its witness.
	DrainNever                   // The key belongs to the tier, and goes straight to the bucket.
)

// Check is how "repo check" and "repo repair" find and repair damage to a key.
type Check uint8

// The patrol gives a witness to the mutable keys that are CheckByWriter, and to no others.
const (
	CheckByWriter   Check = iota + 1 // Package integrity checks it, or a damage.Inspector of the package that writes it.
	CheckAndReset                    // The record can be lost without harm, so a damaged one is reset.
	CheckEmpty                       // The key is empty and belongs to no repository, so a damaged one is stored again.
	CheckNotByNodes                  // The checks of repositories leave it alone. The packages under ledger check their own keys.
)

// Sweep is when a key is deleted.
type Sweep uint8

// A mutable key is never deleted.
const (
	SweepNever    Sweep = iota + 1
	SweepByEpoch        // The key is named EPOCH-DIGEST, and is deleted once no retained or pinned manifest names it.
	SweepByWriter       // The package that writes the key decides when it is deleted.
)
