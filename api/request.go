package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
)

// request is an API request that a generated method has prepared. Its body is json or bytes, or neither.
type request struct {
	method, path string
	query        url.Values
	json         any
	bytes        io.Reader
}

func newRequest(method, path string) request {
	return request{method: method, path: path, query: url.Values{}}
}

func setQuery[T comparable](r request, name string, value T) {
	var zero T
	if value != zero {
		r.query.Set(name, fmt.Sprint(value))
	}
}

func setQueryList(r request, name string, values []string) { r.query[name] = values }

func (r request) build(ctx context.Context, base string) (*http.Request, error) {
	if strings.Contains(r.path, "//") { // The server would redirect it to another route.
		return nil, errors.New("a repository's name must be like OWNER/NAME")
	}
	address := base + Prefix + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	var body io.Reader
	header := http.Header{"Accept": {Stream + ", application/json"}}
	switch {
	case r.bytes != nil:
		body = io.NopCloser(r.bytes) // Closing it is left to the caller.
		header.Set("Content-Type", "application/octet-stream")
	case r.json != nil:
		encoded, err := json.Marshal(r.json)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
		header.Set("Content-Type", "application/json")
	}
	built, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	built.Header = header
	return built, nil
}

// send sends a request, and turns any answer but success into an error. The caller closes the response body.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	built, err := r.build(ctx, c.base)
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		built.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := (&http.Client{Transport: c.Transport, CheckRedirect: checkRedirect}).Do(built)
	switch {
	case errors.Is(err, ErrRedirected):
		return nil, errors.Unwrap(err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return nil, fmt.Errorf("%s does not serve HTTPS: to send the token unencrypted, begin the URL with http://", c.base)
	case err != nil:
		return nil, fmt.Errorf("no answer from %s: %w", c.base, errors.Unwrap(err))
	case response.StatusCode < http.StatusMultipleChoices:
		return response, nil
	}
	defer response.Body.Close()
	var failure Failure
	switch {
	case c.decoder(response).Decode(&failure) != nil || failure.Error.Code == "":
		return nil, fmt.Errorf("%s answered %s, and not as Refkeeper does", c.base, response.Status)
	case response.StatusCode == http.StatusUnauthorized && c.token == "":
		failure.Error.Message = ErrNoToken.Error()
	case response.StatusCode == http.StatusUnauthorized:
		failure.Error.Message = fmt.Sprintf("%s does not accept the token: %s", c.base, whyUnauthorized(failure.Error.Message))
	}
	return nil, &failure.Error
}

// whyUnauthorized keeps the server's reason for a 401, if it gave one, and drops its advice on how to send a token.
func whyUnauthorized(message string) string {
	reason, _, _ := strings.Cut(message, "authentication required")
	if reason == "" {
		return `check REFKEEPER_TOKEN, or run "refkeeper login" again`
	}
	return strings.TrimSuffix(reason, ": ")
}

func (c *Client) decoder(response *http.Response) *json.Decoder {
	return json.NewDecoder(io.LimitReader(response.Body, cmp.Or(c.MaxAnswer, math.MaxInt64)))
}

func (c *Client) download(ctx context.Context, r request) (io.ReadCloser, error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// call decodes the result, which is the whole answer or the last line of a stream.
func call[Result any](ctx context.Context, c *Client, r request) (result Result, err error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	decoder := c.decoder(response)
	if response.Header.Get("Content-Type") != Stream {
		err = decoder.Decode(&result)
		return result, c.unreadable(err)
	}
	for {
		var line Progress
		err := decoder.Decode(&line)
		switch {
		case err != nil:
			return result, c.unreadable(err)
		case line.Error != nil:
			return result, line.Error
		case line.Result != nil:
			err = json.Unmarshal(line.Result, &result)
			return result, c.unreadable(err)
		}
		fmt.Fprint(cmp.Or(c.Progress, io.Discard), line.Progress)
	}
}

func (c *Client) unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the answer from %s cannot be read, so the outcome is unknown: %w", c.base, err)
}
