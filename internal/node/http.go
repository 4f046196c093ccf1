package node

import (
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/server"
	"github.com/refkeeper/refkeeper/internal/server/api"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/internal/server/smarthttp"
	"github.com/refkeeper/refkeeper/internal/server/web"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
)

// Server returns the node's HTTP server, with each front end connected to the services that it calls.
func (n *Node) Server(admin *access.Admin) *server.Server {
	authenticator := server.Authenticator{Admin: admin, Tokens: n.credentials, Trusts: n.trusts}
	keepAlive := time.Duration(n.config.KeepAlive)
	return &server.Server{
		Authenticator: authenticator,
		Git:           smarthttp.Handler{Repos: n.Repos, Receive: n.Receive, Upload: n.Upload},
		LFS: lfshttp.Handler{
			Repos: n.Repos, LFSUploads: n.LFSUploads, LFS: n.Upkeep.LFS, EmptyCaches: n.emptyCaches,
			PublicURL: n.config.PublicURL, MaxSize: int64(n.config.MaxLFSSize), KeepAlive: keepAlive,
		},
		API: api.New(api.Config{
			Repos: n.Repos, Lifecycle: n.Lifecycle, Settings: n.Settings, Restorer: n.Restorer, Maintenance: n.Maintenance,
			Upkeep: n.Upkeep, Repair: n.Repair, Contents: n.Contents, Reviews: n.Reviews,
			Events: n.Events, Webhooks: n.webhooks, Credentials: n.credentials, Audit: n.Audit, Usage: n.Usage, Store: n.Store,
			Accounting: &accounting.Service{Repos: n.Repos, Usage: n.Usage, Audit: n.Audit},
			KeepAlive:  keepAlive, Authenticate: authenticator.Authenticate, Trusts: n.trusts,
		}),
		Web: web.New(web.Config{
			Repos: n.Repos, Restorer: n.Restorer, LFS: n.Upkeep.LFS, Contents: n.Contents, Reviews: n.Reviews,
			Lifecycle: n.Lifecycle, Settings: n.Settings, Webhooks: n.webhooks, Credentials: n.credentials, Usage: n.Usage,
			Sessions: access.NewSessions(n.credentials, admin), Identify: authenticator.Identify, OIDC: n.oidc,
			Status:    n.status.Report,
			PublicURL: n.config.PublicURL, SSHPort: n.sshPort, CreateOnPush: n.config.CreateOnPush,
		}),
		StoreErr:     n.Store.Err,
		EndLongPolls: n.Events.Close,
		Stall:        time.Duration(n.config.StallTimeout),
		Log:          n.requests,
		Metrics:      n.metrics,
	}
}
