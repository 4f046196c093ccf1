package protocol

import (
	"bytes"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

func TestNegotiationEndsOnceEnoughIsCommon(t *testing.T) {
	id := strings.Repeat("1", 40)
	have := pktline.AppendLine(nil, "have ", id)
	for capabilities, wantReady := range map[string]bool{"multi_ack_detailed": true, "multi_ack_detailed no-done": false, "multi_ack": false} {
		input := bytes.NewBuffer(append(pktline.AppendLine(nil, "want ", id, " ", capabilities), pktline.Flush...))
		n, err := ReadWants(input, object.SHA1)
		if err != nil {
			t.Fatal(err)
		}
		for round := range 2 {
			input.Write(append(bytes.Repeat(have, enoughCommon/2), pktline.Flush...))
			haves, done, err := n.ReadHaves()
			ready := bytes.Contains(n.Acknowledge(haves, done), []byte(" ready\n"))
			if done || err != nil || ready != (wantReady && round == 1) {
				t.Errorf("%s, round %d: done %t, ready %t, %v", capabilities, round, done, ready, err)
			}
		}
	}
}
