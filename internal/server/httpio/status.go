package httpio

import (
	"net/http"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

// These errors are about the HTTP request itself, whichever front end it is for.
var (
	ErrBadRequest = fault.New(fault.BadRequest, "bad request")
	ErrNoRoute    = fault.New(fault.NotFound, "not found")
	ErrMethod     = fault.New(fault.MethodNotAllowed, "method not allowed")
	ErrMediaType  = fault.New(fault.BadMediaType, "unsupported media type")
)

// Class is the HTTP status and the API code that an error is reported with.
type Class struct {
	Status int
	// Code is the API's name for the class.
	Code string
}

var classes = map[fault.Code]Class{
	fault.OutcomeUnknown:   {http.StatusServiceUnavailable, "outcome_unknown"},
	fault.Unauthenticated:  {http.StatusUnauthorized, "unauthenticated"},
	fault.Forbidden:        {http.StatusForbidden, "forbidden"},
	fault.Protected:        {http.StatusForbidden, "protected"},
	fault.Locked:           {http.StatusForbidden, "locked"},
	fault.HookDeclined:     {http.StatusForbidden, "hook_declined"},
	fault.OverQuota:        {http.StatusForbidden, "over_quota"},
	fault.TooManyRequests:  {http.StatusTooManyRequests, "too_many_requests"},
	fault.Stalled:          {http.StatusRequestTimeout, "stalled"},
	fault.TooLarge:         {http.StatusRequestEntityTooLarge, "too_large"},
	fault.BadRequest:       {http.StatusBadRequest, "bad_request"},
	fault.Purged:           {http.StatusGone, "purged"},
	fault.NotFound:         {http.StatusNotFound, "not_found"},
	fault.NoSuchRevision:   {http.StatusNotFound, "no_such_revision"},
	fault.NoSuchPath:       {http.StatusNotFound, "no_such_path"},
	fault.MethodNotAllowed: {http.StatusMethodNotAllowed, "method_not_allowed"},
	fault.BadMediaType:     {http.StatusUnsupportedMediaType, "unsupported_media_type"},
	fault.Exists:           {http.StatusConflict, "exists"},
	fault.Stale:            {http.StatusConflict, "stale"},
	fault.NoChange:         {http.StatusUnprocessableEntity, "no_change"},
	fault.Rejected:         {http.StatusUnprocessableEntity, "rejected"},
	fault.Conflict:         {http.StatusConflict, "conflict"},
	fault.NoSuchRef:        {http.StatusUnprocessableEntity, "no_such_ref"},
	fault.NotRetained:      {http.StatusGone, "not_retained"},
	fault.OtherHistory:     {http.StatusGone, "other_history"},
	fault.DiskFull:         {http.StatusInsufficientStorage, "disk_full"},
	fault.Damaged:          {http.StatusInternalServerError, "damaged"},
	fault.Busy:             {http.StatusServiceUnavailable, "busy"},
	fault.Unavailable:      {http.StatusServiceUnavailable, "unavailable"},
}

// Classify returns the class of err's code.
func Classify(err error) Class {
	if class, ok := classes[fault.CodeOf(err)]; ok {
		return class
	}
	return Class{http.StatusInternalServerError, "internal"}
}

// WriteHeader sends the status, with the headers that tell a client what to do next.
func (c Class) WriteHeader(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	if c.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Refkeeper"`)
	}
	c.SetRetryAfter(w.Header())
	w.WriteHeader(c.Status)
}

// SetRetryAfter tells the client when to try again, if a retry may succeed.
func (c Class) SetRetryAfter(h http.Header) {
	if c.Status == http.StatusTooManyRequests || c.Status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "2")
	}
}
