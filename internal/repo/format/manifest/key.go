package manifest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
)

// RepoID identifies a repository for ever, whatever becomes of its name.
type RepoID [16]byte

// NewRepoID returns a random id.
func NewRepoID() (id RepoID) {
	rand.Read(id[:])
	return id
}

func (id RepoID) String() string { return hex.EncodeToString(id[:]) }

// Compare orders ids as their text does.
func (id RepoID) Compare(other RepoID) int { return bytes.Compare(id[:], other[:]) }

// MarshalText writes the id in hexadecimal.
func (id RepoID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText undoes MarshalText.
func (id *RepoID) UnmarshalText(text []byte) error { return unhex(id[:], text) }

// Prefix begins all of the repository's keys.
func (id RepoID) Prefix() string { return keys.RepoPrefix + id.String() + "/" }

// PointerKey is the key of the repository's pointer.
func (id RepoID) PointerKey() string { return id.Prefix() + keys.Pointer }

// TurnsKey is the key of the record in which nodes ask each other for a turn to publish.
func (id RepoID) TurnsKey() string { return id.Prefix() + keys.Turns }

// NoPointerSinceKey is the key of the time at which upkeep first found the repository without a
// pointer. It is stored as "unborn".
func (id RepoID) NoPointerSinceKey() string { return id.Prefix() + keys.NoPointerSince }

// ManifestPrefix begins the keys of all the repository's manifests.
func (id RepoID) ManifestPrefix() string { return id.Prefix() + keys.ManifestPrefix }

// RepoOf returns the repository that a key belongs to.
func RepoOf(key string) (id RepoID, ok bool) {
	rest, ok := strings.CutPrefix(key, keys.RepoPrefix)
	text, _, _ := strings.Cut(rest, "/")
	return id, ok && id.UnmarshalText([]byte(text)) == nil
}

// RepoOfPointer returns the id of the repository, if key is that of a pointer.
func RepoOfPointer(key string) (id RepoID, ok bool) {
	id, inRepo := RepoOf(key)
	return id, inRepo && key == id.PointerKey()
}

// Digest is the SHA-256 of a stored value.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText writes the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText undoes MarshalText.
func (d *Digest) UnmarshalText(text []byte) error { return unhex(d[:], text) }

func unhex(dst, text []byte) error {
	if len(text) != 2*len(dst) {
		return fmt.Errorf("%.80q is not %d hexadecimal digits", text, 2*len(dst))
	}
	_, err := hex.Decode(dst, text)
	return err
}

// Kind is the part of a key that says what its value is.
type Kind string

// These are the kinds of value whose keys have an epoch.
const (
	KindManifest    Kind = keys.ManifestPrefix
	KindPack        Kind = keys.PackPrefix
	KindIndex       Kind = keys.IndexPrefix
	KindBitmap      Kind = keys.BitmapPrefix
	KindOrder       Kind = keys.OrderPrefix
	KindGraph       Kind = keys.GraphPrefix
	KindBlocks      Kind = keys.BlocksPrefix
	KindTable       Kind = keys.TablePrefix
	KindJournal     Kind = keys.JournalPrefix
	KindInheritance Kind = keys.InheritancePrefix
)

// Blob is a reference to an immutable value in the store, and is unrelated to a Git blob. The field
// that holds a Blob implies its kind. In a fork, Repo may be another repository.
type Blob struct {
	_      struct{} `cbor:",toarray"`
	Repo   RepoID
	Epoch  uint64
	Digest Digest
	Size   int64
}

// IsZero reports whether b names no value.
func (b Blob) IsZero() bool { return b == Blob{} }

// Value is a Blob with its kind. It does not hold the value's bytes, but gives their key.
type Value struct {
	Kind Kind
	Blob
}

// Key is where the value is stored: repos/ID/KIND/EPOCH-DIGEST.
func (v Value) Key() string {
	return fmt.Sprintf("%s%s%d-%s", v.Repo.Prefix(), v.Kind, v.Epoch, v.Digest)
}

// Link is a reference to a manifest within its repository. It is unrelated to object.Link.
type Link struct {
	_      struct{} `cbor:",toarray"`
	Seq    uint64   `json:"seq"`
	Epoch  uint64   `json:"epoch"`
	Digest Digest   `json:"digest"`
}

// Key is where the manifest is stored: repos/ID/manifests/EPOCH-SEQ-DIGEST.
func (l Link) Key(repo RepoID) string {
	return fmt.Sprintf("%s%d-%d-%s", repo.ManifestPrefix(), l.Epoch, l.Seq, l.Digest)
}

// String returns SEQ-DIGEST, with enough of the digest to tell apart manifests of the same number.
func (l Link) String() string { return fmt.Sprintf("%d-%.12s", l.Seq, l.Digest) }

// ParseLink undoes Key.
func ParseLink(key string) (link Link, ok bool) {
	repo, _ := RepoOf(key)
	var digest []byte
	fields := strings.ReplaceAll(strings.TrimPrefix(key, repo.ManifestPrefix()), "-", " ")
	_, _ = fmt.Sscanf(fields, "%d %d %x", &link.Epoch, &link.Seq, &digest)
	copy(link.Digest[:], digest)
	return link, link.Key(repo) == key // This is also false if the scan failed.
}

// DigestOf returns the digest in a key that has an epoch.
func DigestOf(key string) (digest Digest, ok bool) {
	_, known := EpochOf(key)
	return digest, known && digest.UnmarshalText([]byte(key[strings.LastIndex(key, "-")+1:])) == nil
}

// ProvesCreation reports whether one of a repository's immutable keys can only have been stored
// after its first manifest was published. A creation that failed leaves nothing but manifests
// numbered 1 and the values that they name, all in epoch 0.
func ProvesCreation(key string) bool {
	epoch, hasEpoch := EpochOf(key)
	link, _ := ParseLink(key)
	return !hasEpoch || epoch > 0 || link.Seq > 1
}

// EpochOf returns the epoch in one of a repository's keys. It reports false unless this program
// knows that kind of key to have an epoch.
func EpochOf(key string) (uint64, bool) {
	parts := strings.Split(key, "/")
	if len(parts) != 4 || keys.KindOf(key).Sweep != keys.SweepByEpoch {
		return 0, false
	}
	text, _, _ := strings.Cut(parts[3], "-")
	epoch, err := strconv.ParseUint(text, 10, 64)
	return epoch, err == nil
}
