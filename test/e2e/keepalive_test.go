package e2e

import (
	"bytes"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const (
	keepAlive = "0005\x01"
	// keepAliveForAll is its form when every section of a fetch is in the sideband.
	keepAliveForAll = "0005\x02"
)

var frequentKeepAlives = harness.Options{Args: []string{"--keep-alive", "20ms"}}

func TestKeepAlivesAreSentWhileAPushIsChecked(t *testing.T) {
	t.Parallel()
	gate := harness.NewGate(t)
	r := harness.Start(t, harness.Options{Env: []string{gate.Env}, Args: frequentKeepAlives.Args}).NewRemote(object.SHA1)
	p := root(r.Format, noise(14, largePack)).pushTo(mainRef)
	gate.Close()
	call := r.Begin(r.Request(harness.ReceivePack, 0, p.Encode(r.Format))).End()
	call.Await(keepAlive, 3)
	gate.Open()
	report, err := p.ParseReport(call.Response())
	must(t, err)
	equal(t, "accepted", report.Accepted(), true)
}

// Without sideband-all nothing may be sent before the pack's section has begun, which it does once the work
// turns out to be long. Here the server reads many commits, and then waits for the oldest.
func TestKeepAlivesAreSentWhileAPackIsPrepared(t *testing.T) {
	t.Parallel()
	const f = object.SHA1
	first, tip := harness.LargePush("first")
	objects := []object.Object{gittest.Tree(f)}
	for range 1100 {
		tip = gittest.Commit(f, "Next", objects[0], tip)
		objects = append(objects, tip)
	}
	gate := harness.NewStoreGate(t)
	_, r := gate.StartCold(frequentKeepAlives, first, push(gittest.Pack(f, objects...), create(mainRef, tip.ID)))

	gate.Close()
	withAll := r.BeginFetch(first.Commands[0].New, "sideband-all")
	withAll.Await(keepAliveForAll, 3)
	calls := []*harness.Call{
		r.Begin(r.Request(harness.UploadPack, 0, harness.Packets(want(tip.ID)+" side-band-64k", harness.Flush, "done"))).End(),
		r.BeginFetch(tip.ID),
	}
	for _, call := range calls {
		call.Await(keepAlive, 3)
	}
	gate.Open()
	mentions(t, string(r.Answer(withAll.Response()).Data), "packfile\nPACK")
	for _, call := range calls {
		equal(t, "a pack came", bytes.HasPrefix(r.Answer(call.Response()).Data, []byte("PACK")), true)
	}
}
