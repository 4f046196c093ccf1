package ops

import (
	"errors"
	"net/http"
	"testing"

	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
	"github.com/refkeeper/refkeeper/test/e2e/tier/rig"
)

func TestANodeOfTheLedgerTierFromWaitingToTakingOver(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIO(t).Bucket(t)
	c := rig.New(t, bucket)
	first := c.AddNode(bucket, opsFlag...)
	ops := harness.Client{URL: first.Await(opsLine)}.For(t)
	awaitResponse(t, ops, "/readyz", http.StatusServiceUnavailable, "waiting for bookies")
	equal(t, "alive while it waits", ops.Get("/healthz").Status, http.StatusOK)
	refusal := first.API(http.MethodGet, "/repos", "")
	mentions(t, string(refusal.Body), `"request_id":"`+refusal.Header.Get("X-Request-Id")+`"`)
	waiting := awaitMetrics(t, ops, scraped{"ledger_serving": 0, "ledger_owner": 0, "requests_total{kind=api,outcome=failed,status=503,transport=http}": 1})
	if lag, known := waiting["ledger_drain_lag_seconds"]; known {
		t.Errorf("a node that knows no owner shows a lag of %v", lag)
	}
	harness.Eventually(t, func() error { // A node says that it waits before it has looked for bookies.
		if scrape(t, ops)["bucket_requests_total{kind=load,outcome=ok}"] == 0 {
			return errors.New("no read of the bucket is counted")
		}
		return nil
	})

	c.AddBookies(3)
	c.AwaitNodes()
	equal(t, "ready", ops.Get("/readyz").Status, http.StatusOK)
	awaitMetrics(t, ops, scraped{"ledger_serving": 1, "ledger_owner": 1, "ledger_takeovers_total": 1, "ledger_undrained_limit_bytes": 64 << 20})
	mentions(t, statusText(t, first.Client), "Ledger tier Serving", "Owner This node", "Drain lag")

	second := c.AddNode(bucket)
	second.AwaitServing()
	second.NewRemote(format).MustPush(branch("main"))
	pushed := awaitMetrics(t, second.Client, scraped{
		"ledger_serving": 1, "ledger_owner": 0, "ledger_takeovers_total": 0, "ledger_undrained_changes": 0, "ledger_drain_failing": 0,
		// The owner drains this node's writes, so the node has written only its own record to the bucket.
		"bucket_requests_total{kind=create,outcome=ok}": 1,
	})
	if created := pushed["store_requests_total{kind=create,outcome=ok}"]; created < 3 {
		t.Errorf("%v values are counted, but the push alone stored three", created)
	}

	c.Bookies[0].Kill()
	mentions(t, statusText(t, second.Client), " at "+first.Peer, "Bookie "+c.Bookies[1].ID()+" at "+c.Bookies[1].Address+" Up", " Down ", "of at most 64 MiB")
	c.Bookies[0].Launch()

	first.Kill()
	awaitMetrics(t, second.Client, scraped{"ledger_serving": 1, "ledger_owner": 1, "ledger_takeovers_total": 1})
}
