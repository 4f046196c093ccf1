package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// Client sends HTTP requests to one server. It follows no redirect, and closes each connection, so that any
// connection that stays open is a leak in the server.
type Client struct {
	t testing.TB
	// URL has no path.
	URL string
	// Token is sent as a Bearer token, unless it is empty.
	Token string
}

// Request is an HTTP request. Its Method is GET by default, or POST with a Body.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         []byte
	// Chunked sends Body without a length.
	Chunked bool
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// String describes the response for a failure message.
func (r Response) String() string { return fmt.Sprintf("HTTP %d %.1000q", r.Status, r.Body) }

// For returns a client that reports its failures to another test, such as a subtest.
func (c Client) For(t testing.TB) Client {
	c.t = t
	return c
}

// WithToken returns a client that sends another token, or none.
func (c Client) WithToken(token string) Client {
	c.Token = token
	return c
}

// Get sends a GET.
func (c Client) Get(path string) Response {
	c.t.Helper()
	return c.Do(Request{Path: path})
}

// Do sends a request, and fails the test if no whole response comes.
func (c Client) Do(r Request) Response {
	c.t.Helper()
	response, err := c.Try(r)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

// Try sends a request that may get no answer.
func (c Client) Try(r Request) (Response, error) {
	request, err := c.prepare(r)
	if err != nil {
		return Response{}, err
	}
	client := http.Client{
		Timeout:       workTimeout(),
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, body}, err
}

func (c Client) prepare(r Request) (*http.Request, error) {
	method := http.MethodGet
	if r.Body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(cmp.Or(r.Method, method), c.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	if r.Chunked {
		request.ContentLength = -1
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for name, values := range r.Header {
		request.Header[name] = values
	}
	return request, nil
}

// API sends a request under /api/v1, with a JSON body unless body is empty.
func (c Client) API(method, path, body string) Response {
	c.t.Helper()
	header := http.Header{"Content-Type": {"application/json"}}
	return c.Do(Request{Method: method, Path: "/api/v1" + path, Header: header, Body: []byte(body)})
}

// Decode parses JSON, or fails the test.
func Decode[T any, Text string | []byte](t testing.TB, text Text) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.1000q", err, text)
	}
	return value
}
