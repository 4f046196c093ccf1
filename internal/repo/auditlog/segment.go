package auditlog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A segment is a magic word, a version byte, and then its entries in CBOR, newest first.
const (
	segmentMagic   = "RKAU"
	segmentVersion = 1
)

const (
	// maxSpan is the most milliseconds between the oldest entry of a segment and its newest. It is part of the
	// format: it tells a reader how far from a given time the segments that hold that time can sort.
	maxSpan manifest.Time = 5000
	// maxTime is the last time that a key can express, in the year 2286.
	maxTime manifest.Time = 1e13 - 1
	// A segment ends once it has targetSegmentSize bytes, but never within a manifest's entries.
	targetSegmentSize = 512 << 10
	maxSegmentSize    = 256 << 20
	digestSize        = 12
)

func clampTime(t manifest.Time) manifest.Time { return min(max(t, 0), maxTime) }

// segment is what a key says about its value. The key is
//
//	audit/segments/AGE-SPAN-DIGEST-FILTER
//
// AGE is maxTime less the time of the newest entry, so that newer segments sort first. SPAN is how many milliseconds
// older the oldest entry is. DIGEST is the start of the value's SHA-256, and FILTER is a filter in hexadecimal.
type segment struct {
	key            string
	newest, oldest manifest.Time
	digest         string
	filter         filter
}

// keyBefore returns a text that sorts after the keys of segments with an entry newer than t, and before all others.
func keyBefore(t manifest.Time) string {
	return fmt.Sprintf("%s%013d", keys.AuditSegmentPrefix, maxTime-clampTime(t))
}

func parseKey(key string) (s segment, ok bool) {
	fields := strings.Split(strings.TrimPrefix(key, keys.AuditSegmentPrefix), "-")
	if len(fields) != 4 {
		return s, false
	}
	age, ageErr := strconv.ParseInt(fields[0], 10, 64)
	span, spanErr := strconv.ParseInt(fields[1], 10, 64)
	bits, filterErr := hex.DecodeString(fields[3])
	newest := maxTime - manifest.Time(age)
	s = segment{key: key, newest: newest, oldest: newest - manifest.Time(span), digest: fields[2], filter: bits}
	return s, errors.Join(ageErr, spanErr, filterErr) == nil && len(bits) > 0 && strings.HasPrefix(key, keyBefore(newest)+"-")
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:digestSize])
}

// writeSegments stores entries, which it reorders. All the entries of a manifest go into one segment, so whoever
// finds one of them knows that the manifest is recorded.
func writeSegments(ctx context.Context, s store.Immutable, entries []Entry) error {
	return parallel.Each(ctx, store.Parallel, split(sortNewestFirst(entries)), func(ctx context.Context, part []Entry) error {
		data, err := encodeSegment(part)
		if err != nil {
			return err
		}
		newest := part[0].Time
		span := newest - part[len(part)-1].Time
		key := fmt.Sprintf("%s-%d-%s-%x", keyBefore(newest), span, digestOf(data), newFilter(part))
		return s.Create(ctx, key, store.Bytes(data))
	})
}

// split divides sorted entries among segments.
func split(entries []Entry) (parts [][]Entry) {
	start, size := 0, 0
	for i, entry := range entries {
		full := size >= targetSegmentSize && !sameManifest(entries[i-1], entry)
		if full || entries[start].Time-entry.Time > maxSpan {
			parts = append(parts, entries[start:i])
			start, size = i, 0
		}
		size += entry.size()
	}
	if start < len(entries) {
		parts = append(parts, entries[start:])
	}
	return parts
}

// encodeSegment writes strings as CBOR byte strings, since ref names and ids are not UTF-8. It sorts maps, so that
// entries which are written again get the same key.
func encodeSegment(entries []Entry) ([]byte, error) {
	mode, err := cbor.EncOptions{String: cbor.StringToByteString, Sort: cbor.SortBytewiseLexical}.UserBufferEncMode()
	if err != nil {
		return nil, err
	}
	buf := bytes.NewBuffer(codec.Header(segmentMagic, segmentVersion))
	err = mode.MarshalToBuffer(entries, buf)
	return buf.Bytes(), err
}

// read fails with store.ErrCorrupt if the value is not the one that the key names. It returns no entries if the
// segment has expired since it was listed.
func (s segment) read(ctx context.Context, from store.Immutable) ([]Entry, error) {
	data, err := store.Read(ctx, from, s.key, maxSegmentSize)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case digestOf(data) != s.digest:
		return nil, fmt.Errorf("%w: %s fails its checksum", store.ErrCorrupt, s.key)
	}
	entries, err := decodeSegment(data)
	if err != nil && !errors.Is(err, codec.ErrNewer) {
		return nil, fmt.Errorf("%w: %s: %w", store.ErrCorrupt, s.key, err)
	}
	return entries, err
}

// decodeSegment ignores unknown fields. A segment is never written again, so none can be lost.
func decodeSegment(data []byte) (entries []Entry, err error) {
	body, err := codec.CutHeader("the audit log has", data, segmentMagic, segmentVersion)
	if err != nil {
		return nil, err
	}
	mode, err := cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed}.DecMode()
	if err != nil {
		return nil, err
	}
	if err := mode.Unmarshal(body, &entries); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return (e.Change == nil) == (e.Event == nil) }) {
		return nil, errors.New("an entry is not either a change or an event")
	}
	return entries, nil
}
