package manifest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

const inheritanceMagic = "RKLI"

// Inheritance lists the LFS objects that a fork's source could read when the fork
// was made.
type Inheritance struct {
	// Lineage lists the source, the source's source and so on, as far back as the oldest owner of
	// an object.
	Lineage []RepoID `cbor:"1,keyasint"`
	// Objects are in order of OID.
	Objects []Inherited `cbor:"2,keyasint"`
}

// Inherited is an LFS object that is stored under Lineage[Owner].
type Inherited struct {
	_          struct{} `cbor:",toarray"`
	OID        Digest
	Size       int64
	Generation uint32
	Owner      uint32
}

// Find returns the object that has the given oid.
func (in Inheritance) Find(oid Digest) (Inherited, bool) {
	i, ok := slices.BinarySearchFunc(in.Objects, Inherited{OID: oid}, ByOID)
	if !ok {
		return Inherited{}, false
	}
	return in.Objects[i], true
}

// ByOID is the order of an inheritance's objects.
func ByOID(a, b Inherited) int { return bytes.Compare(a.OID[:], b.OID[:]) }

// Encode returns the inheritance's stored form.
func (in Inheritance) Encode() ([]byte, error) { return encode(inheritanceMagic, Version1, in) }

// DecodeInheritance undoes Encode.
func DecodeInheritance(data []byte) (Inheritance, error) {
	in, err := decode[Inheritance](inheritanceMagic, Version1, data)
	lacksOwner := func(o Inherited) bool { return int(o.Owner) >= len(in.Lineage) }
	if err == nil && (slices.ContainsFunc(in.Objects, lacksOwner) || !slices.IsSortedFunc(in.Objects, ByOID)) {
		return Inheritance{}, fmt.Errorf("%w inheritance: an object has no owner, or is out of order", codec.ErrMalformed)
	}
	return in, err
}
