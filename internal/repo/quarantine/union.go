package quarantine

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// Union is the objects that a repository would have with some more packs.
type Union struct {
	Packs pack.Packs
	Base  *visible.Objects
}

// Type returns an object's type, even if it is hidden, or false if the object does not exist.
func (u Union) Type(ctx context.Context, id object.ID) (object.Type, bool, error) {
	if t, ok := u.Packs.Type(id); ok {
		return t, true, nil
	}
	return u.Base.Unchecked.Type(ctx, id)
}

// TypeIfVisible is like Type, but treats a hidden object as missing.
func (u Union) TypeIfVisible(ctx context.Context, id object.ID) (object.Type, bool, error) {
	if t, ok := u.Packs.Type(id); ok {
		return t, true, nil
	}
	return u.Base.Type(ctx, id)
}

// Read returns an object of up to limit bytes, or false if it does not exist.
func (u Union) Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if o, ok, err := u.Packs.Read(id, limit); ok || err != nil {
		return o, ok, err
	}
	return u.Base.Unchecked.Read(ctx, id, limit)
}
