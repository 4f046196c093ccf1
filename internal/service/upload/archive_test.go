package upload

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A client stops reading at the answer's end, and would miss an error after it.
func TestOnlyASuccessfulArchiveGetsItsEnd(t *testing.T) {
	const packet = "0009\x01data"
	for _, count := range []int{1, holdSize / 4} {
		body := strings.Repeat(packet, count)
		for cause, want := range map[error]string{nil: body + "0000", errors.New("damage"): body} {
			var sent strings.Builder
			held := &heldStart{w: &sent, began: time.Now()}
			for range count {
				if _, err := held.Write([]byte(packet)); err != nil {
					t.Fatal(err)
				}
			}
			if err := held.end(cause); (err == nil) != (cause == nil) || sent.String() != want {
				t.Errorf("%d packets, after %v: sent %d bytes, want %d: %v", count, cause, sent.Len(), len(want), err)
			}
		}
	}
}

func TestDamageThatStopsGitNamesTheRepair(t *testing.T) {
	ctx, request := trace.Begin(t.Context())
	request.SetRepository("team/app")
	var sent strings.Builder
	held := &heldStart{w: &sent}
	if err := writeMidAnswerError(ctx, &sent, held.end(store.ErrCorrupt)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(sent.String(), "refkeeper repo repair team/app") {
		t.Errorf("the client was sent %q", sent.String())
	}
}
