package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestSIGTERMFinishesRunningRequestsAndWritesACheckpoint(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	r := server.NewRemote(object.SHA1)
	s, before := fill(r), inspect(t, server.Options.Store)

	large := root(r.Format, noise(10, moreThanSocketsHold))
	other := server.NewRemote(r.Format)
	other.MustPush(large.pushTo(mainRef))
	fetching := other.BeginFetch(large.ID)
	fetching.Await("packfile", 1)
	p := s.absent.pushTo("refs/heads/last")
	body := p.Encode(r.Format)
	pushing := r.Begin(r.Request(harness.ReceivePack, 0, body[:len(body)/2]))

	server.Signal(syscall.SIGTERM)
	harness.Eventually(t, func() error {
		if response := server.Get("/readyz"); response.Status != http.StatusServiceUnavailable {
			return fmt.Errorf("/readyz: %v", response)
		}
		return nil
	})
	hasStatus(t, "/healthz", server.Get("/healthz"), 200)
	equal(t, "the fetch got its pack", len(r.Answer(fetching.Response()).Data) > moreThanSocketsHold, true)
	pushing.Send(body[len(body)/2:])
	report, err := p.ParseReport(pushing.End().Response())
	must(t, err)
	equal(t, "the push is accepted", report.Accepted(), true)
	server.Wait()

	if after := inspect(t, server.Options.Store); !after.CleanShutdown || after.MSN <= before.MSN {
		t.Errorf("the store went from %+v to %+v", before, after)
	}
	refs := s.refs()
	refs["refs/heads/last"] = s.absent.ID.String()
	isIntact(t, r.On(harness.Start(t, server.Options)), refs)
}

func TestAnInterruptStopsAServerWithIdleConnections(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Dial()
	_, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
	must(t, err)
	status, err := bufio.NewReader(conn).ReadString('\n')
	must(t, err)
	mentions(t, status, "200")

	server.Signal(os.Interrupt)
	server.Wait()
	equal(t, "clean shutdown", inspect(t, server.Options.Store).CleanShutdown, true)
}

func TestARequestThatOutlastsTheShutdownTimeoutIsCutOff(t *testing.T) {
	t.Parallel()
	gate := harness.NewGate(t)
	w := watch(t, object.SHA1, harness.Options{Env: []string{gate.Env}, Args: []string{"--shutdown-timeout", "100ms"}})
	gate.Close()
	w.Begin(w.largePush()).End()
	gate.AwaitArrival()
	w.server.Stop()
	equalLines(t, "left behind", w.server.Holdings(), nil)
	equal(t, "clean shutdown", inspect(t, w.server.Options.Store).CleanShutdown, true)
	equalRefs(t, w.On(harness.Start(t, w.server.Options)).Refs(), w.refs())
}
