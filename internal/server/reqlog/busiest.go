package reqlog

import (
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/topk"
	"github.com/refkeeper/refkeeper/internal/base/trace"
)

// Busiest ranks the repositories and the callers of this process's requests in the last hour.
type Busiest struct{ Repositories, Callers Ranking }

// Ranking ranks names by their requests, and by the bytes that were sent in response.
type Ranking struct{ Requests, Bytes *topk.Window }

func newRanking() Ranking { return Ranking{topk.NewWindow(time.Hour), topk.NewWindow(time.Hour)} }

func (r Ranking) add(name string, sent int64) {
	r.Requests.Add(name, 1)
	r.Bytes.Add(name, sent)
}

func (b Busiest) add(request Request, notes trace.Notes) {
	if request.Routine || request.Kind == Ops {
		return
	}
	if notes.Repository != "" {
		b.Repositories.add(strings.ToLower(notes.Repository), notes.Sent)
	}
	caller := notes.User
	if caller == "" {
		caller = "anonymous at " + request.Address
	}
	b.Callers.add(caller, notes.Sent)
}
