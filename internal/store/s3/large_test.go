package s3_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/s3"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
)

const part = s3.TestPartSize

// barrier holds each of n requests until all have arrived.
func barrier(n int) s3test.Fault {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		arrived.Done()
		arrived.Wait()
		next.ServeHTTP(w, r)
	}
}

func TestLargeValuesTravelInParallelParts(t *testing.T) {
	r := newRig(t)
	data := noise(9*part + 1)
	r.proxy.InjectNext(4, s3test.Part, barrier(4))
	r.create(data, nil)
	r.expectRequests(s3test.Counts{s3test.Head: 1, s3test.Begin: 1, s3test.Part: 10, s3test.Complete: 1})
	r.create(data, nil)
	r.expectRequests(s3test.Counts{s3test.Head: 1})

	reader := r.open(store.Range{})
	r.proxy.InjectNext(s3.PartsAhead, s3test.Open, barrier(s3.PartsAhead))
	r.expectRest(reader, data)
	r.expectRequests(s3test.Counts{s3test.Open: 10})
}

func TestRangesAcrossParts(t *testing.T) {
	r := newRig(t)
	data := noise(3 * part)
	r.create(data, nil)
	for _, offset := range []int64{0, 1, part, 3*part - 1, math.MaxInt64} {
		for _, length := range []int64{part - 1, part, part + 1, 2 * part, math.MaxInt64} {
			rest := data[min(offset, 3*part):]
			r.expectRest(r.open(store.Range{Offset: offset, Length: length}), rest[:min(length, int64(len(rest)))])
		}
	}
}

func (r rig) expectNoUploads() {
	r.t.Helper()
	open, err := r.bucket.Client().ListMultipartUploads(r.t.Context(), &sdk.ListMultipartUploadsInput{Bucket: &r.bucket.Name})
	if err != nil || len(open.Uploads) > 0 {
		r.t.Fatalf("uploads left open: %v, %v", open, err)
	}
}

func TestFailedUploadIsAborted(t *testing.T) { failedUploadIsAborted(newRig(t), part) }

func failedUploadIsAborted(r rig, partSize int) {
	data := noise(2*partSize + 1)
	r.proxy.Answer(1, s3test.Part, http.StatusForbidden, "AccessDenied")
	r.create(data, store.ErrUnavailable)
	r.expectNoUploads()

	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.proxy.InjectNext(s3test.Always, s3test.Part, func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
		// A part of the first upload may arrive only now. It must not cancel this upload before it has an id.
		if strings.HasSuffix(request.URL.Path, "/cancelled") {
			cancel()
		}
		s3test.HangUp()
	})
	expect(r.t, r.Create(ctx, "cancelled", store.Bytes(data)), context.Canceled)
	r.expectNoUploads()
}

func TestLostReplyToACompletedUpload(t *testing.T) { lostReplyToACompletedUpload(newRig(t), part) }

func lostReplyToACompletedUpload(r rig, partSize int) {
	data := noise(2*partSize + 1)
	r.proxy.InjectNext(1, s3test.Complete, loseReply)
	r.create(data, nil)
	if sent := r.proxy.Counts()[s3test.Part]; sent != 3 {
		r.t.Fatalf("sent %d parts of 3", sent)
	}
	r.expectPack(data)
}

func TestCompletionMayFailUnderStatus200(t *testing.T) {
	r := newRig(t)
	r.proxy.Answer(1, s3test.Complete, http.StatusOK, "InternalError")
	r.create(noise(3*part), nil)
	r.expectPack(noise(3 * part))
}

func TestUploadStartsOverAfterAConflict(t *testing.T) {
	r := newRig(t)
	r.proxy.Answer(1, s3test.Complete, http.StatusConflict, "ConditionalRequestConflict")
	r.create(noise(3*part), nil)
	r.expectRequests(s3test.Counts{s3test.Head: 2, s3test.Begin: 2, s3test.Part: 6, s3test.Complete: 2, s3test.Abort: 1})
	r.expectPack(noise(3 * part))
}

func TestUnreadableValueIsNotSentAgain(t *testing.T) {
	r := newRig(t)
	expect(t, r.Create(t.Context(), "pack", io.NewSectionReader(store.Bytes(noise(9)), 0, 10)), store.ErrInvalid)
	r.expectRequests(s3test.Counts{})
}

// Halving 1,000 bytes takes more requests than one failing request gets attempts.
func TestDownloadResumesForAsLongAsItAdvances(t *testing.T) {
	r := newRig(t)
	r.create(noise(1000), nil)
	r.proxy.InjectNext(s3test.Always, s3test.Open, halfReply(hangUp))
	r.expectPack(noise(1000))
	r.expectRequests(s3test.Counts{s3test.Create: 1, s3test.Open: 10})
}

func TestStalledRequestsAreGivenUp(t *testing.T) {
	t.Parallel()
	r := rigOn(t, s3test.Fake(t), s3.Tuning{Stall: 500 * time.Millisecond})
	r.putDirectly("immutable/pack", noise(1000))
	r.proxy.InjectNext(1, s3test.Open, halfReply(withholdReply))
	r.expectPack(noise(1000))
	r.proxy.InjectNext(1, s3test.Swap, withholdReply)
	r.swap(store.Absent, "one", store.ErrUnknown)
}

func TestDownloadNeverEndsEarlyWithoutAnError(t *testing.T) {
	r := newRig(t)
	for want, change := range map[error]func(){
		store.ErrNotFound: func() { expect(t, r.Delete(t.Context(), "pack"), nil) },
		store.ErrCorrupt:  func() { r.putDirectly("immutable/pack", noise(3*part-1)) },
	} {
		r.putDirectly("immutable/pack", noise(3*part))
		reader := r.open(store.Range{})
		change()
		_, err := io.ReadAll(reader)
		expect(t, err, want)
	}
}

// Idle readers take every buffer. Another still gets through, one part at a
// time, and closing them gives the buffers back.
func TestDownloadsShareBoundedBuffers(t *testing.T) {
	r := newRig(t)
	data := noise(8 * part)
	r.putDirectly("immutable/pack", data)
	idle := make([]io.ReadCloser, s3.MaxBufferedParts/s3.PartsAhead+3)
	for i := range idle {
		idle[i] = r.open(store.Range{})
		_, err := idle[i].Read(make([]byte, 1))
		expect(t, err, nil)
	}
	for r.proxy.Counts().Total() < len(idle)+s3.MaxBufferedParts {
		time.Sleep(time.Millisecond)
	}
	r.expectPack(data)
	r.expectRequests(s3test.Counts{s3test.Open: len(idle) + s3.MaxBufferedParts + 8})

	for _, reader := range idle {
		expect(t, reader.Close(), nil)
	}
	reader := r.open(store.Range{})
	r.proxy.InjectNext(s3.PartsAhead, s3test.Open, barrier(s3.PartsAhead))
	r.expectRest(reader, data)
}
