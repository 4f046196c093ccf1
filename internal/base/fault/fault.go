// Package fault is the error type that tells a user what went wrong: a code, by which
// each front end chooses its answer, and a sentence.
//
// An error gets its code where it arises. Callers add context with fmt.Errorf and %w,
// which keeps the code.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
)

// Code is a class of errors. The codes are declared in order of precedence: an error that
// wraps several has the one that comes first.
type Code uint8

// The codes from Unauthenticated to OtherHistory refuse a request. Those from DiskFull on mean that the server failed.
const (
	// OutcomeUnknown means that a change may have been published. It comes first, because
	// every other code tells the user that nothing was changed.
	OutcomeUnknown Code = iota + 1

	Unauthenticated  // The request has no valid credential.
	Forbidden        // The credential does not allow the request.
	Protected        // A rule protects the ref.
	Locked           // Another user has locked a file that the request changes.
	HookDeclined     // The pre-receive hook refused the push.
	OverQuota        // The request would take a repository or its owner past a quota.
	TooManyRequests  // The caller has used up its share of the server.
	Stalled          // The client stopped sending or reading.
	TooLarge         // The request or its response exceeds a limit.
	BadRequest       // The request is malformed.
	Purged           // The LFS object was purged.
	NotFound         // What the request names does not exist, or is hidden from the caller.
	NoSuchRevision   // The revision does not exist.
	NoSuchPath       // The path does not exist in the revision.
	MethodNotAllowed // The route does not take the request's HTTP method.
	BadMediaType     // The route does not take the request's media type.
	Exists           // What the request would create exists already.
	Stale            // A ref is not where the request expects.
	NoChange         // The commit would change nothing.
	Rejected         // The objects that the request would store fail a check.
	Conflict         // The present state does not allow the request.
	NoSuchRef        // The ref that the request would act on does not exist.
	NotRetained      // The change that the request names is older than the retained history.
	OtherHistory     // The request's cursor belongs to another history.

	DiskFull    // A disk has no room.
	Damaged     // A stored value is corrupt, or is missing though something names it.
	Busy        // The server has no capacity left.
	Unavailable // The store cannot be reached, or the work was cancelled.
	NewerFormat // A later release wrote a stored value.
	Internal    // The error has no code.
)

// IsRefusal reports whether the request is to blame for errors of this code, and not the server.
func (c Code) IsRefusal() bool { return Unauthenticated <= c && c < DiskFull }

// Error is an error with a code. Its text is a sentence for the user.
type Error struct {
	Code Code
	err  error
}

// New returns an error with a code and a fixed text. As with errors.New, each call returns a distinct error.
func New(code Code, text string) error {
	return &Error{Code: code, err: errors.New(text)}
}

// Errorf is fmt.Errorf for an error with a code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// CodeOf returns the first in precedence of the codes that err and the errors within it have.
// It returns Internal if they have none.
func CodeOf(err error) Code {
	code := declaredCode(err)
	if errors.Is(err, syscall.ENOSPC) {
		code = min(code, DiskFull)
	}
	if errors.Is(err, context.Canceled) {
		code = min(code, Unavailable)
	}
	return code
}

func declaredCode(err error) Code {
	code := Internal
	switch err := err.(type) { //nolint:errorlint // This is the walk over the wrapped errors.
	case *Error:
		code = min(err.Code, declaredCode(err.err))
	case interface{ Unwrap() error }:
		code = declaredCode(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, wrapped := range err.Unwrap() {
			code = min(code, declaredCode(wrapped))
		}
	}
	return code
}

// Is reports whether the code of err is one of codes.
func Is(err error, codes ...Code) bool {
	return err != nil && slices.Contains(codes, CodeOf(err))
}
