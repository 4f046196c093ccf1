package store

import "context"

type urgentKey struct{}

// Urgently marks the few small writes that must come before space can be freed.
// A store that can fill up lets them use room that it keeps from all others.
func Urgently(ctx context.Context) context.Context {
	return context.WithValue(ctx, urgentKey{}, true)
}

// IsUrgent reports whether ctx came from Urgently.
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }
