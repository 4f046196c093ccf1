package annotation

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// A landing is stored as
//
//	key:   LandingPrefix | digest of target and request | digest of the client's key
//	value: seq u64, little endian | size of the old id u8 | old id | new id
//
// The second digest can be shorter, since it only tells apart landings of the same request.
const (
	requestDigestSize   = 16
	clientKeyDigestSize = 8
	landingHeaderSize   = 9
)

// LandingKey identifies a landing, so that a repeat of it can be recognized.
type LandingKey struct {
	// Target is the full name of the branch.
	Target string
	// Request is the source commit's raw id, or a digest of the request.
	Request string
	// ClientKey is the client's optional key.
	ClientKey string
}

// Landing is the result of a landing: the manifest Seq moved the target from Old to New.
type Landing struct {
	Old, New object.ID
	Seq      uint64
}

// GetLanding returns the result of an earlier landing.
func GetLanding(r Reader, key LandingKey) (Landing, bool) {
	value, _ := r.Get(key.encode())
	return decodeLanding(value)
}

// Landings yields the results of a request under every client key, in no particular order.
func Landings(r Reader, target, request string) iter.Seq[Landing] {
	return func(yield func(Landing) bool) {
		for _, value := range r.Scan(requestPrefix(target, request)) {
			if landing, ok := decodeLanding(value); ok && !yield(landing) {
				return
			}
		}
	}
}

// SetLanding records a result. It is kept at least as long as the manifest l.Seq is retained.
func (e *Edit) SetLanding(key LandingKey, l Landing) {
	header := append(binary.LittleEndian.AppendUint64(nil, l.Seq), byte(len(l.Old)))
	e.Set(key.encode(), string(header)+string(l.Old)+string(l.New))
}

func (k LandingKey) encode() string {
	digest := sha256.Sum256([]byte(k.ClientKey))
	return requestPrefix(k.Target, k.Request) + string(digest[:clientKeyDigestSize])
}

// requestPrefix separates the two by a NUL, which no ref's name contains.
func requestPrefix(target, request string) string {
	digest := sha256.Sum256([]byte(target + "\x00" + request))
	return LandingPrefix + string(digest[:requestDigestSize])
}

func decodeLanding(value string) (Landing, bool) {
	if len(value) < landingHeaderSize {
		return Landing{}, false
	}
	oldSize := int(value[landingHeaderSize-1])
	ids := value[landingHeaderSize:]
	if !isIDSize(oldSize) || !isIDSize(len(ids)-oldSize) {
		return Landing{}, false
	}
	seq := binary.LittleEndian.Uint64([]byte(value[:8]))
	return Landing{Old: object.ID(ids[:oldSize]), New: object.ID(ids[oldSize:]), Seq: seq}, true
}

func isIDSize(size int) bool {
	return size == len(object.None) || size == object.SHA1.Size() || size == object.SHA256.Size()
}
