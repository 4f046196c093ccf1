package snapshot

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// WithPrefix returns up to limit different ids that begin with some lower-case
// hexadecimal digits.
func (o *Objects) WithPrefix(digits string, limit int) (ids []object.ID) {
	for _, index := range o.indexes {
		for id := range index.WithPrefix(digits) {
			if len(ids) == limit {
				return ids
			}
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Size returns an object's size without reading the object, or 0 if it is not there.
func (o *Objects) Size(ctx context.Context, id object.ID) (int64, error) {
	i, _, ok := o.find(id)
	if !ok {
		return 0, nil
	}
	size, err := o.sizeFrom(ctx, i, id)
	if err != nil && ctx.Err() == nil {
		o.Doubt()
		return o.sizeFrom(ctx, i, id)
	}
	return size, err
}

func (o *Objects) sizeFrom(ctx context.Context, i int, id object.ID) (int64, error) {
	p, err := o.Pack(ctx, i)
	if err != nil {
		return 0, err
	}
	size, _, err := p.SizeOf(id)
	if err != nil {
		return 0, o.damaged(i, id, err)
	}
	return size, nil
}
