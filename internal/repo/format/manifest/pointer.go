package manifest

import (
	"encoding/json"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

// pointerVersion is the format of pointers, which has not changed since Version1.
const pointerVersion = int(Version1)

// Pointer is the value of the mutable key that names a repository's current manifest. No value ever
// repeats, because Seq rises with every swap.
type Pointer struct {
	Version  int  `json:"version"`
	Manifest Link `json:"manifest"`
	// Turns has, for each node that published recently, the last manifest that it published, newest
	// first. It shows which requests for a turn were served, and affects only fairness.
	Turns []Turn `json:"turns,omitempty"`
}

// Turn is a node's id and a sequence number. In a pointer, the node published that manifest. In the
// record at TurnsKey, the node has waited for a turn since that manifest.
type Turn struct {
	Node string `json:"node"`
	Seq  uint64 `json:"seq"`
}

// Encode returns the pointer's stored form.
func (p Pointer) Encode() ([]byte, error) {
	p.Version = pointerVersion
	return json.Marshal(p)
}

// DecodePointer undoes Encode.
func DecodePointer(data []byte) (Pointer, error) {
	var p Pointer
	err := json.Unmarshal(data, &p)
	switch {
	case p.Version > pointerVersion:
		return Pointer{}, codec.Check("repository", p.Version, pointerVersion)
	case err != nil:
		return Pointer{}, fmt.Errorf("%w: pointer: %w", codec.ErrMalformed, err)
	case p.Version != pointerVersion || p.Manifest.Seq == 0:
		return Pointer{}, fmt.Errorf("%w: the pointer names no manifest", codec.ErrMalformed)
	}
	return p, nil
}
