// Package summary defines what a sweep stores about the manifests that it has read, so that the next sweep need read
// only the newer ones. It does no I/O.
//
// A summary describes one manifest and some of its ancestors. Those never change, so a summary is never out of date.
// It is of use to any manifest that descends from its head.
package summary

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// The stored form is a magic word, a version byte, and then CBOR.
const (
	magic   = "RKSM"
	version = 1
)

// MaxSize limits a stored summary. It is enough for about five million pushes.
const MaxSize = 256 << 20

// Hash stands for a key. If two keys have the same hash, a sweep merely keeps both as long as it needs either.
type Hash uint64

// HashOf returns the first bytes of the key's SHA-256.
func HashOf(key string) Hash {
	digest := sha256.Sum256([]byte(key))
	return Hash(binary.BigEndian.Uint64(digest[:]))
}

// Summary describes the manifests from Oldest up to Head.
type Summary struct {
	Head     manifest.Link `cbor:"1,keyasint"`
	HeadTime manifest.Time `cbor:"2,keyasint"`
	Oldest   uint64        `cbor:"3,keyasint"`

	Manifests map[Hash]Manifest `cbor:"4,keyasint"`
	// Values has, for each of the repository's own values, the last manifest that names it.
	Values map[Hash]uint64 `cbor:"5,keyasint"`
	// LastShared is the last manifest that names a value of another repository, or zero.
	LastShared uint64  `cbor:"6,keyasint,omitempty"`
	Resets     []Reset `cbor:"7,keyasint,omitempty"`
}

// Manifest is a manifest's number, and the size that a listing showed for it after it was read.
type Manifest struct {
	_    struct{} `cbor:",toarray"`
	Seq  uint64
	Size int64
}

// Reset says that manifest Seq has the time From, and its child the earlier time To.
type Reset struct {
	_        struct{} `cbor:",toarray"`
	Seq      uint64
	From, To manifest.Time
}

// New returns a summary that has nothing in it yet.
func New(head manifest.Link, headTime manifest.Time, oldest uint64) *Summary {
	return &Summary{Head: head, HeadTime: headTime, Oldest: oldest, Manifests: map[Hash]Manifest{}, Values: map[Hash]uint64{}}
}

// Has reports whether a key is one of the manifests, or a value that one of them names.
func (s *Summary) Has(key Hash) bool {
	_, isManifest := s.Manifests[key]
	_, isValue := s.Values[key]
	return isManifest || isValue
}

// Include adds what another summary of the same chain says about the manifests from s.Oldest on.
func (s *Summary) Include(other *Summary) {
	for key, m := range other.Manifests {
		if m.Seq >= max(s.Oldest, s.Manifests[key].Seq) {
			s.Manifests[key] = m
		}
	}
	for key, last := range other.Values {
		if last >= max(s.Oldest, s.Values[key]) {
			s.Values[key] = last
		}
	}
	if other.LastShared >= s.Oldest {
		s.LastShared = max(s.LastShared, other.LastShared)
	}
	for _, reset := range other.Resets {
		if reset.Seq >= s.Oldest {
			s.Resets = append(s.Resets, reset)
		}
	}
}

// Prefix begins the keys of a repository's summaries.
func Prefix(repo manifest.RepoID) string { return repo.Prefix() + keys.SummaryPrefix }

func keyOf(repo manifest.RepoID, head uint64, data []byte) string {
	return fmt.Sprintf("%s%d-%x", Prefix(repo), head, sha256.Sum256(data))
}

// HeadOf returns the number of the head, if key is that of one of the repository's summaries.
func HeadOf(repo manifest.RepoID, key string) (seq uint64, ok bool) {
	name, ok := strings.CutPrefix(key, Prefix(repo))
	if !ok {
		return 0, false
	}
	number, _, _ := strings.Cut(name, "-")
	seq, err := strconv.ParseUint(number, 10, 64)
	return seq, err == nil
}

// Encode returns the summary's stored form, and its key: repos/ID/summaries/SEQ-DIGEST.
func (s *Summary) Encode(repo manifest.RepoID) (key string, data []byte, err error) {
	buf := bytes.NewBuffer(codec.Header(magic, version))
	if err := cbor.MarshalToBuffer(s, buf); err != nil {
		return "", nil, err
	}
	if buf.Len() > MaxSize {
		return "", nil, fmt.Errorf("a summary of %d manifests is too large to store", len(s.Manifests))
	}
	return keyOf(repo, s.Head.Seq, buf.Bytes()), buf.Bytes(), nil
}

// Decode undoes Encode, and verifies the data against the digest in its key.
func Decode(repo manifest.RepoID, key string, data []byte) (*Summary, error) {
	if head, _ := HeadOf(repo, key); keyOf(repo, head, data) != key {
		return nil, errors.New("it does not match its digest")
	}
	body, err := codec.CutHeader("summary", data, magic, version)
	if err != nil {
		return nil, err
	}
	mode, err := cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField, MaxMapPairs: math.MaxInt32}.DecMode()
	if err != nil {
		return nil, err
	}
	var s Summary
	if err := mode.Unmarshal(body, &s); err != nil {
		return nil, fmt.Errorf("%w: %w", codec.ErrMalformed, err)
	}
	if s.Oldest > s.Head.Seq || uint64(len(s.Manifests)) != s.Head.Seq-s.Oldest+1 {
		return nil, fmt.Errorf("%w: it leaves out manifests", codec.ErrMalformed)
	}
	return &s, nil
}
