package formats

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestTheReleasedProgramRefusesWhatWasIssuedForAnotherUser(t *testing.T) {
	t.Parallel()
	b := &sharedBucket{t: t, bucket: s3test.MinIO(t).Bucket(t)}
	options := b.options().WithSSH()
	options.Program = harness.ReleasedBinary(t)
	released := harness.Start(t, options)
	node := b.serve()
	app := node.Remote("team/app", object.SHA1).Create()

	create := []string{"token", "create", "--user", "platform", "--repo", app.Name, "--access", "write", "--may-issue", "agent-*", "--may-issue", "ci"}
	expectText(t, node.Command(create...).Stderr, "needs storage format 2", "refkeeper store upgrade")
	succeeds(t, node.CommandOnTerminal("y\n", "store", "upgrade"))
	platform := node.WithToken(strings.TrimSpace(succeeds(t, node.Command(create...))))

	// Disabling platform must stop what it made for ci, which the released program would not see to.
	for user, accepted := range map[string]bool{"agent-1": false, "ci": false, "platform": true} {
		body := `{"user":"` + user + `","grants":[{"repo":"team/app","access":"write"}]}`
		token := harness.Decode[api.NewToken](t, platform.API("POST", "/tokens", body).Body).Token
		if response := released.WithToken(token).Remote(app.Name, object.SHA1).Advertise(harness.ReceivePack, 0); (response.Status == 200) != accepted {
			t.Errorf("the token of %s: %v", user, response)
		}
		key := harness.NewKey(t)
		platform.AddKey(key, api.NewCredential{User: user, Grants: []api.Grant{{Repo: app.Name, Access: "write"}}})
		if result := harness.NewSSH(t, released, key).Try([]byte("0000"), "git-receive-pack 'team/app'"); (result.Code == 0) != accepted {
			t.Errorf("the key of %s: %v", user, result)
		}
	}
}
