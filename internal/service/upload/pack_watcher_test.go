package upload

import (
	"io"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/trace"
)

func TestAPackIsNoticedHoweverTheAnswerIsSplit(t *testing.T) {
	for answer, want := range map[string]trace.Content{
		"000dpackfile\n0005\x010011\x01PACK\x00\x00\x00\x02\x00\x00\x00\x03": trace.Pack,
		"0008NAK\nPACK\x00\x00\x00\x02\x00\x00\x00\x03":                      trace.Pack,
		"0014acknowledgments\n0008NAK\n0000":                                 "",
		"0018ERR refs/heads/PACK\n":                                          "",
	} {
		for size := 1; size <= len(answer); size++ {
			_, request := trace.Begin(t.Context())
			w := &packWatcher{Flusher: keepalive.Unbuffered(io.Discard), request: request}
			for part := range slices.Chunk([]byte(answer), size) {
				_, _ = w.Write(part)
			}
			if got := request.Notes().Content; got != want {
				t.Errorf("%q in writes of %d: got %q", answer, size, got)
			}
		}
	}
}
