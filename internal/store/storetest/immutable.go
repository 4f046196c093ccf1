package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/refkeeper/refkeeper/internal/store"
)

// Stores treat small and large values differently, so tests try one of each.
var smallAndLarge = []int{1000, 3<<20 + 17}

func valuesOfEverySize(s subject) {
	for _, size := range []int{0, 1, 4095, 4096, 64 << 10, 64<<10 + 1, 256 << 10, 1 << 20, 17<<20 + 3} {
		key, data := fmt.Sprintf("size/%d/value", size), noise(size)
		s.create(key, data)
		s.expectRange(key, store.Range{}, data)
		want := []store.Entry{{Key: key, Size: int64(size)}}
		if got := collect(s, s.List(s.t.Context(), key)); !slices.Equal(got, want) {
			s.t.Errorf("listed %v, want %v", got, want)
		}
	}
	s.expect("flush", s.Flush(s.t.Context()), nil)
}

func ranges(s subject) {
	for _, size := range smallAndLarge {
		key, data, end := fmt.Sprint("ranged-", size), noise(size), int64(size)
		s.create(key, data)
		for part, want := range map[store.Range][]byte{
			{Length: 1}:                        data[:1],
			{Length: end}:                      data,
			{Offset: 7}:                        data[7:],
			{Offset: end / 3, Length: end / 2}: data[end/3:][:end/2],
			{Offset: end - 1, Length: 1}:       data[end-1:],
			{Offset: end - 5, Length: 100}:     data[end-5:],
			{Offset: 9, Length: math.MaxInt64}: data[9:],
			{Offset: end}:                      nil,
			{Offset: end, Length: 1}:           nil,
			{Offset: end + 100, Length: 5}:     nil,
		} {
			s.expectRange(key, part, want)
		}
		for _, part := range []store.Range{{Offset: -1}, {Length: -1}} {
			_, err := s.Open(s.t.Context(), key, part)
			s.expect("open a negative range", err, store.ErrInvalid)
		}
	}
	s.create("empty", nil)
	s.expectRange("empty", store.Range{Length: 10}, nil)
	_, err := s.Open(s.t.Context(), "missing", store.Range{Offset: 10, Length: 10})
	s.expect("open a range of a missing key", err, store.ErrNotFound)
}

func createKeepsAnExistingValue(s subject) {
	for _, size := range smallAndLarge {
		key, data := fmt.Sprint("twice-", size), noise(size)
		s.create(key, data)
		s.create(key, data)
		s.create(key, noise(size+1))
		s.expectRange(key, store.Range{}, data)
	}
}

// A caller that repeats a Create hands over a reader that was read before.
func createIgnoresTheReadPosition(s subject) {
	for _, size := range smallAndLarge {
		key, data := fmt.Sprint("section-", size), noise(size)
		value := io.NewSectionReader(bytes.NewReader(data), 10, int64(size)-20)
		_, err := value.Seek(100, io.SeekStart)
		s.expect("seek", err, nil)
		s.expect("create", s.Create(s.t.Context(), key, value), nil)
		s.expectRange(key, store.Range{}, data[10:size-10])
	}
}

func racingCreates(s subject) {
	for _, size := range smallAndLarge {
		key, data := fmt.Sprint("raced-", size), noise(size)
		var racers errgroup.Group
		for range 4 {
			racers.Go(func() error { return s.Create(s.t.Context(), key, store.Bytes(data)) })
		}
		s.expect("racing creates", racers.Wait(), nil)
		s.expectRange(key, store.Range{}, data)
	}
}

// brokenReader fails where its data ends.
type brokenReader struct{ data *bytes.Reader }

func (b brokenReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.data.ReadAt(p, offset)
	if err != nil {
		err = errors.New("the source of the value broke")
	}
	return n, err
}

func unreadableValueStoresNothing(s subject) {
	for _, size := range smallAndLarge {
		short := bytes.NewReader(noise(size - 1))
		for key, source := range map[string]io.ReaderAt{"short": short, "broken": brokenReader{short}} {
			if s.Create(s.t.Context(), key, io.NewSectionReader(source, 0, int64(size))) == nil {
				s.t.Fatalf("created a %s value of %d bytes", key, size)
			}
			s.expectNoImmutable(key)
		}
	}
	s.expectListings("", nil, nil)
}

func deletion(s subject) {
	s.create("doomed-not", []byte("stays"))
	for _, size := range smallAndLarge {
		for range 2 {
			s.create("doomed", noise(size))
			s.expectRange("doomed", store.Range{}, noise(size))
			s.expect("delete", s.Delete(s.t.Context(), "doomed"), nil)
			s.expectNoImmutable("doomed")
		}
	}
	s.expect("delete a missing key", s.Delete(s.t.Context(), "doomed"), nil)
	s.expectListings("", []string{"doomed-not"}, nil)
}
