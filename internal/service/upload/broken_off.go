package upload

import (
	"context"
	"errors"
	"io"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// brokenOff is a failure that may have come after a part of the answer. It is not cached. Requests may
// share an answer, so each writes the error itself, with its own request id.
type brokenOff struct {
	error
	at answerPart
}

// answerPart says how a client can be told of an error at some point of an answer.
type answerPart int

const (
	inPackets  answerPart = iota // By an ERR packet.
	onSideband                   // On the band for fatal errors.
	inRawPack                    // Only by the pack's being incomplete.
)

// brokenOffInPack marks an error that came when the client was waiting for the pack.
func brokenOffInPack(fetch *protocol.Fetch, err error) error {
	switch {
	case errors.As(err, new(*brokenOff)):
		return err
	case fetch.HasSideband():
		return &brokenOff{err, onSideband}
	}
	return &brokenOff{err, inRawPack}
}

var errSwept = errors.New("the repository was repacked and swept during this fetch: try again")

// orBlameSweep replaces the error for a missing value if the repository has been swept since view was
// opened. That is no damage, and the next fetch reads the packs that took the value's place.
func orBlameSweep(open Opener, view *access.View, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	current, openErr := open()
	if openErr != nil || current.Epoch == view.Epoch {
		return err
	}
	if failure, ok := errors.AsType[*brokenOff](err); ok {
		return &brokenOff{errSwept, failure.at}
	}
	return &brokenOff{errSwept, inPackets}
}

// writeBrokenOff writes a *brokenOff in the form that the client expects at that point of the answer. It
// returns any other error.
func writeBrokenOff(ctx context.Context, w io.Writer, err error) error {
	failure, ok := errors.AsType[*brokenOff](err)
	if !ok {
		return err
	}
	request := trace.From(ctx)
	request.Fail(failure.error)
	if failure.at == inRawPack {
		return nil
	}
	message := request.AppendID(protocol.OneLine(damage.Advise(failure.error, request.Notes().Repository).Error()))
	packet := protocol.ErrorLine(message)
	if failure.at == onSideband {
		packet = pktline.Fatal.Append(nil, []byte(message+"\n"))
	}
	_, err = w.Write(packet)
	return err
}
