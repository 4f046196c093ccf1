package record

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	plainVersion = 1
	// strictVersion has the same layout, and always has a checksum. The first release refuses it.
	strictVersion = 2
	// randomSize is the length of a nonce's random part.
	randomSize = 26
)

// Strict is a value that the first release must sometimes refuse, because that release ignores unknown fields.
type Strict interface {
	HasFieldsThatMustBeKnown() bool
}

// envelope is a record's stored form. A new field here needs a new version.
type envelope struct {
	Version int `json:"version"`
	// Nonce begins with random text, so that no stored value ever repeats, as the store requires. A
	// checksum of the version, that text and the value may follow. Format 1 does not require the
	// checksum, and a program that does not know of it sees only more random text.
	Nonce string          `json:"nonce"`
	Value json.RawMessage `json:"value"`
}

func encode(version int, nonce string, value json.RawMessage) []byte {
	return fmt.Appendf(nil, `{"version":%d,"nonce":"%s","value":%s}`, version, nonce, value)
}

func nonceWithChecksum(version int, random string, value json.RawMessage) string {
	return fmt.Sprintf("%s-%08x", random, crc32.ChecksumIEEE(slices.Concat([]byte{byte(version)}, []byte(random), value)))
}

// hasChecksumOf reports whether the nonce ends with the checksum that a version gives the value.
func (e envelope) hasChecksumOf(version int) bool {
	return len(e.Nonce) > randomSize && e.Nonce == nonceWithChecksum(version, e.Nonce[:randomSize], e.Value)
}

func (e envelope) hasValidChecksum() bool { return e.hasChecksumOf(e.Version) }

// isNewer reports whether a later release wrote e. If the checksum of a known version holds, the version
// number is damaged instead.
func (e envelope) isNewer() bool {
	return e.Version > strictVersion && !e.hasChecksumOf(plainVersion) && !e.hasChecksumOf(strictVersion)
}

func (e envelope) isIntact() bool {
	return e.Value != nil && (e.Version == plainVersion && len(e.Nonce) <= randomSize || e.hasValidChecksum())
}

// Encode returns the stored form of a record, with a new nonce and a checksum.
func Encode[T any](value T) ([]byte, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	version := plainVersion
	if strict, ok := any(value).(Strict); ok && strict.HasFieldsThatMustBeKnown() {
		version = strictVersion
	}
	return encode(version, nonceWithChecksum(version, rand.Text(), raw), raw), nil
}

// HasChecksum reports whether data is a record with a checksum that holds. The first release wrote none.
func HasChecksum(data []byte) bool {
	var stored envelope
	return codec.DecodeJSON(data, &stored) == nil && stored.hasValidChecksum()
}

// Decode reads the stored form of the record under key.
//
// It refuses a record that it does not understand in full, such as one with an unknown field. So no
// update loses a field, and no reader overlooks one that restricts access. If the checksum holds, a
// newer program wrote that field, and the error is codec.ErrNewer. Otherwise the error is
// store.ErrCorrupt, since the only release that wrote no checksums wrote no unknown fields.
func Decode[T any](key string, data []byte) (T, error) {
	var none, value T
	var stored envelope
	err := codec.DecodeJSON(data, &stored)
	switch {
	case stored.isNewer():
		return none, codec.Check(key+" has record", stored.Version, strictVersion)
	case err != nil || stored.Version != plainVersion && stored.Version != strictVersion:
		return none, fmt.Errorf("%w: %s is not a record", store.ErrCorrupt, key)
	case !stored.isIntact():
		return none, fmt.Errorf("%w: %s fails its checksum", store.ErrCorrupt, key)
	}
	err = codec.DecodeJSON(stored.Value, &value)
	if err == nil {
		return value, nil
	}
	// A newer release may add fields, but never changes the type of one.
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType || !stored.hasValidChecksum() {
		return none, fmt.Errorf("%w: %s is not the record that belongs there", store.ErrCorrupt, key)
	}
	return none, fmt.Errorf("%s has content in record format %d that this release does not know (%s): %w", key, stored.Version, err.Error(), codec.ErrNewer)
}
