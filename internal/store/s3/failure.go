package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/refkeeper/refkeeper/internal/store"
)

// statusClientClosed is how MinIO and nginx answer a request they abandoned.
const statusClientClosed = 499

// failure is what is known about a request that did not succeed.
type failure struct {
	cause error
	// status, code and header are the service's answer, if one came.
	status int
	code   string
	header http.Header
	// inDoubt means that this attempt, or an earlier one, may take effect.
	inDoubt bool
}

// examine describes the error of one attempt.
func examine(err error, sent bool) *failure {
	f := &failure{cause: err}
	if !sent {
		if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
			f.cause = send.Err
		}
		return f // Any answer within err came from a source of credentials.
	}
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		f.status, f.header, f.cause = answer.HTTPStatusCode(), answer.Response.Header, answer.Err
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		f.code = answer.ErrorCode()
	}
	f.inDoubt = !f.refused() && !errors.Is(err, errBadSource)
	return f
}

// refused reports whether the answer proves that the request had no effect.
//
// No 5xx does. AWS documents that a PUT answered with 500 may have been stored
// and promises nothing of 503, and any gateway on the way may send either.
func (f *failure) refused() bool {
	return 300 <= f.status && f.status < 500 && !f.timedOut()
}

func (f *failure) timedOut() bool {
	return f.status == http.StatusRequestTimeout || f.status == statusClientClosed || f.code == "RequestTimeout"
}

// passing reports whether the same request may fare better in a moment.
func (f *failure) passing() bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](f.cause)
	switch {
	case untrusted, errors.Is(f.cause, errBadSource), errors.Is(f.cause, store.ErrCorrupt):
		return false
	case f.status == http.StatusConflict, f.status == http.StatusTooManyRequests:
		return true
	case f.code == "BadDigest": // The body was damaged on its way.
		return true
	case f.status == http.StatusPreconditionFailed, f.status == http.StatusNotImplemented:
		return false
	}
	return !f.refused() || f.code == "" // A refusal without a code was cut off.
}

// passingWithoutEffect reports whether even a swap may be sent again.
func (f *failure) passingWithoutEffect() bool { return f.passing() && !f.inDoubt }

func (f *failure) Error() string {
	if f.status == 0 {
		return oneLine(f.cause.Error())
	}
	return fmt.Sprintf("HTTP %d: %s", f.status, oneLine(f.cause.Error()))
}

func (f *failure) Unwrap() error { return f.cause }

// failureOf returns the failure within err, or a blank one.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{cause: err}
}

// noSuchKey goes by the code, for a 404 may also mean no bucket or a wrong address.
func noSuchKey(err error) bool { return failureOf(err).code == "NoSuchKey" }

func hasStatus(err error, status int) bool { return failureOf(err).status == status }

func conditionFailed(err error) bool { return hasStatus(err, http.StatusPreconditionFailed) }

// oneLine keeps text from elsewhere from breaking up an error message.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
