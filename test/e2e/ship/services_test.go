package ship

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/cli/doctor"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// answering has the proxy answer one of MinIO's own paths itself.
func answering(p *s3test.Proxy, path string, answer func(http.ResponseWriter)) {
	p.Heal()
	p.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == path {
			answer(w)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func TestDoctorWarnsOfMinIOOnSeveralDrives(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIOOnDrives(t, 4).Bucket(t)
	proxy := s3test.NewProxy(t, bucket)
	examineWith := func(env ...string) diagnosis {
		return examine(t, append(proxy.Env(), env...), "--store", bucket.URL()+"/git").passes()
	}
	examineWith(underPolicy(t, bucket)...).finds("minio", doctor.Warning, "cannot tell its version (it answered HTTP 403")

	// The verdict on the real server depends on which MinIO the tests were given.
	for _, f := range examineWith().Findings {
		if f.Check == "minio" && !strings.HasPrefix(f.Message, "version 20") {
			t.Errorf("it did not read the version: %+v", f)
		}
	}
	for _, c := range []struct {
		first, second string
		status        doctor.Status
		text          string
	}{
		{"2025-10-24T04:05:31Z", "2025-10-15T17-29-55Z", doctor.Warning, "2025-10-15 on several drives can lose pushes"},
		{"2025-10-24T04:05:31Z", "2026-02-12T20:18:48Z", doctor.OK, "2025-10-24 is not older than the fix"},
		{"2026-02-12T20:18:48Z", "DEVELOPMENT.GOGET", doctor.Warning, "cannot tell its version"},
	} {
		answering(proxy, "/minio/admin/v3/info", func(w http.ResponseWriter) {
			fmt.Fprintf(w, `{"servers": [{"version": %q}, {"version": %q}]}`, c.first, c.second)
		})
		examineWith().finds("minio", c.status, c.text)
	}

	answering(proxy, "/minio/health/cluster", func(w http.ResponseWriter) { w.Header().Set("Server", "MinIO") })
	examineWith().finds("minio", doctor.Warning, "cannot tell whether this is MinIO on several drives")
	answering(proxy, "/minio/health/cluster", func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) })
	examineWith().finds("minio", doctor.OK, "a proxy could hide that")
}

// The proxy is also the program's HTTP proxy, so no name needs resolving.
func TestAddressing(t *testing.T) {
	t.Parallel()
	minio := s3test.MinIO(t)
	for _, style := range []string{"", "path", "virtual"} {
		t.Run("style="+style, func(t *testing.T) {
			bucket := minio.Bucket(t)
			host, path := s3test.Domain, "/"+bucket.Name
			if style == "virtual" {
				host, path = bucket.Name+"."+s3test.Domain, ""
			}
			proxy := s3test.NewProxy(t, bucket)
			proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				forBucket := strings.TrimSuffix(r.URL.Path, "/") == path || strings.HasPrefix(r.URL.Path, path+"/git/")
				if (r.Host != host || !forBucket) && r.URL.Path != "/minio/health/cluster" {
					t.Errorf("it asked %s for %s", r.Host, r.URL.Path)
				}
				next.ServeHTTP(w, r)
			})
			env := append(proxy.Env(), "AWS_ENDPOINT_URL=http://"+s3test.Domain, "HTTP_PROXY="+proxy.Endpoint, "REFKEEPER_S3_ADDRESSING="+style)
			pushTo(t, harness.Start(t, harness.Options{Store: bucket.URL() + "/git", Env: env}).Client)
			examine(t, env, "--store", bucket.URL()+"/git").passes().finds("store", doctor.OK, "holds a store")
			if stored := objectsIn(t, bucket); !strings.Contains(stored, "/packs/") {
				t.Errorf("the bucket holds:\n%s", stored)
			}
		})
	}
}
