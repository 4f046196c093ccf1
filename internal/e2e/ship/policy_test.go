package ship

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/refkeeper/refkeeper/internal/doctor"
	"github.com/refkeeper/refkeeper/internal/e2e/harness"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/internal/wire"
)

// underPolicy returns the variables of credentials that MinIO holds to the policy, for the prefix "git".
func underPolicy(t *testing.T, bucket s3test.Bucket) []string {
	policy := strings.NewReplacer("BUCKET", bucket.Name, "PREFIX", "git").Replace(deployed(t, "bucket-policy.json"))
	root := bucket.Client().Options()
	role, err := sts.New(sts.Options{BaseEndpoint: root.BaseEndpoint, Region: root.Region, Credentials: root.Credentials}).
		AssumeRole(t.Context(), &sts.AssumeRoleInput{Policy: &policy, RoleArn: new("arn:minio:iam:::role/any"), RoleSessionName: new("test")})
	must(t, err)
	c := role.Credentials
	return []string{"AWS_ACCESS_KEY_ID=" + *c.AccessKeyId, "AWS_SECRET_ACCESS_KEY=" + *c.SecretAccessKey, "AWS_SESSION_TOKEN=" + *c.SessionToken}
}

func TestTheBucketPolicyIsEnoughAndStopsAtItsPrefix(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIO(t).Bucket(t)
	proxy := s3test.NewProxy(t, bucket)
	env := append(proxy.Env(), underPolicy(t, bucket)...)
	examine(t, env, "--store", bucket.URL()+"/other").finds("store", doctor.Failed, "access is denied")

	server := harness.Start(t, harness.Options{Store: bucket.URL() + "/git", Env: env})
	remote, git := server.NewRemote(object.SHA1), harness.NewGit(t, 2).Init(object.SHA1)
	git.Commit("file", "text")
	git.Run("push", remote.GitURL(), "main")
	examine(t, env, "--store", bucket.URL()+"/git").passes().finds("store", doctor.OK, "this version reads")

	large := append([]byte(rand.Text()), make([]byte, 17<<20)...)
	upload := harness.Request{Method: http.MethodPut, Path: fmt.Sprintf("/%s.git/info/lfs/objects/%x", remote.Name, sha256.Sum256(large)), Body: large}
	proxy.Answer(1, s3test.Complete, http.StatusConflict, "ConditionalRequestConflict") // It is aborted, and begun again.
	if response := remote.Do(upload); response.Status != http.StatusOK || proxy.Counts()[s3test.Begin] < 2 {
		t.Fatalf("%v, after %v", response, proxy.Counts())
	}
	if open, err := bucket.Client().ListMultipartUploads(t.Context(), &sdk.ListMultipartUploadsInput{Bucket: &bucket.Name}); err != nil || len(open.Uploads) > 0 {
		t.Errorf("the first upload was not aborted: %v", err)
	}
	harness.Succeeds(t, server.Command("repo", "delete", remote.Name, "--yes"))
	swept := harness.Decode[wire.Swept](t, harness.Succeeds(t, server.Command("repo", "gc", remote.Name, "--retain", "0s", "--json")))
	if left := objectsIn(t, bucket); swept.Bytes < int64(len(large)) || strings.Contains(left, "/packs/") || strings.Contains(left, "/lfs/") {
		t.Errorf("a sweep of %d bytes left:\n%s", swept.Bytes, left)
	}
}
