package ship

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/cli/doctor"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
	"github.com/refkeeper/refkeeper/test/e2e/tier/rig"
)

func TestDoctorBesideTheTier(t *testing.T) {
	t.Parallel()
	bucket := s3test.Fake(t).Bucket(t)
	node := rig.Start(t, bucket, 1).Nodes[0]
	pushTo(t, node.Client)
	proxy := s3test.NewProxy(t, bucket)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && !strings.Contains(r.URL.Path, "/refkeeper-doctor/") {
			t.Errorf("it wrote %s", r.URL.Path)
		}
		next.ServeHTTP(w, r)
	})
	examine(t, proxy.Env(), "--store", bucket.URL()).passes().finds("tier", doctor.Warning, "--ledger")
	examine(t, proxy.Env(), "--store", bucket.URL(), "--ledger").passes().finds("tier", doctor.OK, "on:")
	pushTo(t, node.Client)
}

func ignoring(header string) func(*s3test.Proxy) {
	return func(p *s3test.Proxy) {
		p.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del(header)
			next.ServeHTTP(w, r)
		})
	}
}

// caching answers every read of a mutable key as it answered the first.
func caching(p *s3test.Proxy) {
	var first sync.Map
	p.InjectNext(s3test.Always, s3test.Load, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		kept, _ := first.LoadOrStore(r.URL.Path, s3test.Record(r, next))
		reply := *kept.(*httptest.ResponseRecorder)
		body := *reply.Body
		reply.Body = &body
		s3test.Replay(w, &reply)
	})
}

func TestDoctorLeavesABucketAsItWasWhateverItFinds(t *testing.T) {
	t.Parallel()
	denying := func(kind s3test.Kind) func(*s3test.Proxy) {
		return func(p *s3test.Proxy) { p.Answer(s3test.Always, kind, http.StatusForbidden, "AccessDenied") }
	}
	server := s3test.Fake(t)
	for name, c := range map[string]struct {
		fault  func(*s3test.Proxy)
		check  string
		status doctor.Status
		text   string
	}{
		"sound":            {func(*s3test.Proxy) {}, "store", doctor.OK, "no store in s3://"},
		"far":              {func(p *s3test.Proxy) { p.Delay(0, 260*time.Millisecond) }, "latency", doctor.Warning, "--ledger"},
		"clock near":       {func(p *s3test.Proxy) { p.ShiftClock(4 * time.Minute) }, "clock", doctor.OK, "within 5 minutes"},
		"clock ahead":      {func(p *s3test.Proxy) { p.ShiftClock(-6 * time.Minute) }, "clock", doctor.Warning, "ahead of the bucket's"},
		"clock behind":     {func(p *s3test.Proxy) { p.ShiftClock(6 * time.Minute) }, "clock", doctor.Warning, "behind the bucket's"},
		"no If-Match":      {ignoring("If-Match"), "writes", doctor.Failed, "ignores If-Match"},
		"no If-None-Match": {ignoring("If-None-Match"), "writes", doctor.Failed, "ignores If-None-Match"},
		"behind a cache":   {caching, "writes", doctor.Failed, "cache or replica"},
		"no listing":       {denying(s3test.List), "store", doctor.Failed, "s3:ListBucket"},
		"no deleting":      {denying(s3test.Delete), "writes", doctor.Failed, "s3:DeleteObject"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket := server.Bucket(t)
			proxy := s3test.NewProxy(t, bucket)
			c.fault(proxy)
			examine(t, proxy.Env(), "--store", bucket.URL()+"/git").finds(c.check, c.status, c.text)
			if left := objectsIn(t, bucket); left != "" {
				t.Errorf("it left:\n%s", left)
			}
		})
	}
}

func TestDoctorRefusesANewerBucket(t *testing.T) {
	t.Parallel()
	bucket := s3test.Fake(t).Bucket(t)
	_, err := bucket.Open(t).Swap(t.Context(), "format", store.Absent, []byte(`{"version":1,"value":200}`))
	must(t, err)
	before := objectsIn(t, bucket)
	examine(t, bucket.Env(), "--store", bucket.URL()).finds("format", doctor.Failed, "format 200: upgrade")
	if after := objectsIn(t, bucket); after != before {
		t.Errorf("the bucket had:\n%sand has:\n%s", before, after)
	}
}

func TestAnInterruptedDoctorCleansUp(t *testing.T) {
	t.Parallel()
	bucket := s3test.Fake(t).Bucket(t)
	proxy, writing, signalled := s3test.NewProxy(t, bucket), make(chan struct{}), make(chan struct{})
	proxy.InjectNext(1, s3test.Swap, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		close(writing)
		<-signalled
		next.ServeHTTP(w, r)
	})
	program := harness.Launch(t, proxy.Env(), harness.Binary(t), "doctor", "--store", bucket.URL())
	select {
	case <-writing:
	case <-time.After(time.Minute):
		t.Fatalf("it wrote nothing: %s", program.Stdout())
	}
	program.Signal(os.Interrupt)
	close(signalled)
	if result, left := program.Wait(), objectsIn(t, bucket); left != "" {
		t.Errorf("it left:\n%s%v", left, result)
	}
}
