package member

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/lru"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	guestVersion  = 1
	maxGuestSize  = 4 << 10
	maxRemembered = 4096
	// maxLookups bounds the requests that strangers can cause to the bucket.
	maxLookups = 16
)

// ErrStranger means that the bucket has no record of a key or an id.
var ErrStranger = errors.New("not a member of this cluster")

// Member is this process in its cluster. It is safe for concurrent use.
type Member struct {
	Record
	// Dialer opens connections to other members. It may be replaced before the first.
	Dialer func(ctx context.Context, network, address string) (net.Conn, error)

	bucket      store.Store
	certificate tls.Certificate
	// known lets members that have met reconnect while the bucket is down.
	known   *lru.Cache[ID, Record]
	lookups *semaphore.Weighted
}

type guest struct {
	Version int `json:"version"`
	Record
}

func guestKey(id ID) string { return Prefix + "guests/" + string(id) }

// Visit registers a new identity that lasts until Leave. A node gives the address
// where its peers reach it, and a command gives none.
func Visit(ctx context.Context, bucket store.Store, address string) (*Member, error) {
	m, err := newMember(bucket, NewIdentity(), address)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(guest{guestVersion, m.Record})
	if err != nil {
		return nil, err
	}
	if err := bucket.Create(ctx, guestKey(m.ID), store.Bytes(data)); err != nil {
		return nil, fmt.Errorf("register in the cluster: %w", err)
	}
	return m, nil
}

// Leave removes a guest's record. One that stays behind is harmless, because its
// secret ends with the process.
func (m *Member) Leave(ctx context.Context) error { return m.bucket.Delete(ctx, guestKey(m.ID)) }

func newMember(bucket store.Store, self Identity, address string) (*Member, error) {
	certificate, err := self.certify()
	return &Member{
		Record: self.at(address), Dialer: new(net.Dialer).DialContext, bucket: bucket, certificate: certificate,
		known: lru.New[ID](maxRemembered, func(Record) int64 { return 1 }), lookups: semaphore.NewWeighted(maxLookups),
	}, err
}

func (m *Member) remember(r Record) { m.known.Put(r.ID, r) }

// Find returns a member's record as it was last seen. Only one that was never
// seen costs a trip to the bucket. Bookies learns of bookies that have moved.
func (m *Member) Find(ctx context.Context, id ID) (Record, error) {
	if r, ok := m.known.Get(id); ok {
		return r, nil
	}
	return m.lookUp(ctx, id)
}

func (m *Member) lookUp(ctx context.Context, id ID) (Record, error) {
	if err := m.lookups.Acquire(ctx, 1); err != nil {
		return Record{}, err
	}
	defer m.lookups.Release(1)
	if r, err := m.readGuest(ctx, id); !errors.Is(err, store.ErrNotFound) {
		return r, err
	}
	bookies, err := m.Bookies(ctx)
	if err != nil {
		return Record{}, err
	}
	if i := slices.IndexFunc(bookies, func(b Record) bool { return b.ID == id }); i >= 0 {
		return bookies[i], nil
	}
	return Record{}, fmt.Errorf("%s is %w", id, ErrStranger)
}

func (m *Member) readGuest(ctx context.Context, id ID) (Record, error) {
	value, err := m.bucket.Open(ctx, guestKey(id), store.Range{})
	if err != nil {
		return Record{}, err
	}
	defer value.Close()
	var g guest
	switch err := json.NewDecoder(io.LimitReader(value, maxGuestSize)).Decode(&g); {
	case g.Version > guestVersion:
		return Record{}, fmt.Errorf("%s has guest format %d, newer than the supported format %d: upgrade Refkeeper", guestKey(id), g.Version, guestVersion)
	case err != nil:
		return Record{}, fmt.Errorf("read %s: %w", guestKey(id), err)
	case g.Version != guestVersion || g.ID != id:
		return Record{}, fmt.Errorf("%s is not that member's record in format %d", guestKey(id), guestVersion)
	}
	m.remember(g.Record)
	return g.Record, nil
}
