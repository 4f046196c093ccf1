package s3

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

const maxIdleConnections = 256

var errStalled = errors.New("the request stalled")

// transport sends a write at most once, and gives up on a request that stalls.
//
// It follows no redirects and speaks only HTTP/1.1. There, net/http resends a
// PUT only if no byte of it was written or it has an Idempotency-Key header.
// Over HTTP/2 it also resends after some stream errors.
type transport struct {
	pool  *http.Transport
	stall time.Duration
}

func newTransport(cfg aws.Config, stall time.Duration) transport {
	client, ok := cfg.HTTPClient.(*awshttp.BuildableClient) // It carries AWS_CA_BUNDLE.
	if !ok {
		client = awshttp.NewBuildableClient()
	}
	pool := client.GetTransport()
	pool.MaxIdleConns, pool.MaxIdleConnsPerHost = maxIdleConnections, maxIdleConnections
	pool.Protocols = new(http.Protocols)
	pool.Protocols.SetHTTP1(true)
	pool.TLSClientConfig.NextProtos = nil
	return transport{pool, stall}
}

type sentKey struct{}

// noteSending makes the transport set sent before any byte of a request under
// the returned context leaves.
func noteSending(ctx context.Context, sent *atomic.Bool) context.Context {
	return context.WithValue(ctx, sentKey{}, sent)
}

// Do implements the SDK's HTTPClient.
func (t transport) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	if sent, ok := ctx.Value(sentKey{}).(*atomic.Bool); ok {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }})
	}
	stalled := func() { cancel(errStalled) }
	response, err := t.send(request.WithContext(ctx), stalled)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if endsConnection(response) {
		response.Body.Close() // With the body unread, the connection is not reused.
		response.Body = http.NoBody
	}
	dog := t.watchdog(stalled)
	dog.rest()
	response.Body = watchedResponse{response.Body, dog, cancel}
	return response, nil
}

// send calls stalled only until the answer begins. net/http may read the
// request's body, and so wake the watchdog, after that.
func (t transport) send(request *http.Request, stalled func()) (*http.Response, error) {
	var over atomic.Bool
	defer over.Store(true)
	dog := t.watchdog(func() {
		if !over.Load() {
			stalled()
		}
	})
	defer dog.rest()
	if request.Body != nil {
		request.Body = watchedRequest{request.Body, dog}
	}
	return t.pool.RoundTrip(request)
}

// endsConnection knows that MinIO hangs up after it refuses a conditional write,
// without saying so. A swap sent there next would have an unknown outcome.
func endsConnection(response *http.Response) bool {
	return response.StatusCode == http.StatusPreconditionFailed && strings.HasPrefix(response.Header.Get("Server"), "MinIO")
}

// watchdog cancels a request unless it is fed or put to rest in time.
type watchdog struct {
	timer *time.Timer
	stall time.Duration
}

func (t transport) watchdog(stalled func()) watchdog {
	return watchdog{time.AfterFunc(t.stall, stalled), t.stall}
}

func (w watchdog) feed() { w.timer.Reset(w.stall) }
func (w watchdog) rest() { w.timer.Stop() }

// watchedRequest is read whenever the connection has taken the previous bytes.
type watchedRequest struct {
	io.ReadCloser
	dog watchdog
}

func (r watchedRequest) Read(p []byte) (int, error) {
	r.dog.feed()
	return r.ReadCloser.Read(p)
}

// watchedResponse is timed only during Read, so its reader may take any time.
type watchedResponse struct {
	body   io.ReadCloser
	dog    watchdog
	cancel context.CancelCauseFunc
}

func (r watchedResponse) Read(p []byte) (int, error) {
	r.dog.feed()
	defer r.dog.rest()
	return r.body.Read(p)
}

func (r watchedResponse) Close() error {
	defer r.cancel(nil)
	return r.body.Close()
}
