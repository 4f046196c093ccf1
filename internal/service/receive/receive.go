// Package receive is the server's side of a push, over any transport.
//
// Service reads the commands, puts the pack in quarantine, and hands both to package push. It checks the caller's
// grants, runs the operator's hook, and sends the client each ref's verdict: accepted or rejected.
package receive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/push"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

// maxTrailing is how many bytes may follow a push, such as a needless empty pack.
const maxTrailing = 64 << 10

// Service serves pushes. Its callers must have authorized the request for the repository, and it
// checks the grants for each ref. It is safe for concurrent use.
type Service struct {
	Pusher     *push.Pusher
	Quarantine *quarantine.Quarantine
	PreReceive PreReceive

	// MaxCommands and MaxRequestSize bound what comes before the pack.
	MaxCommands    int
	MaxRequestSize int64
	// Memory is the budget for the commands of all pushes.
	Memory    share.Memory
	KeepAlive time.Duration
	// EmptyCaches is called when the disk is full, since the caches may share it with the store.
	EmptyCaches func()

	meters    meters
	ancestors ancestorCache
	readers   sync.Pool // Of *bufio.Reader.
}

// Receive serves one push, which is all of body. A refusal is written to w. An error is returned only
// if the protocol has no way to carry it, and the transport must then report it.
func (s *Service) Receive(ctx context.Context, name repo.Name, caller access.Caller, address Address, body io.Reader, w keepalive.Flusher) error {
	return s.receive(ctx, name, caller, address, body, w, false)
}

// ReceiveStream is Receive for a client that keeps its stream open while it waits for the response.
func (s *Service) ReceiveStream(ctx context.Context, name repo.Name, caller access.Caller, address Address, stream io.Reader, w keepalive.Flusher) error {
	return s.receive(ctx, name, caller, address, stream, w, true)
}

func (s *Service) receive(ctx context.Context, name repo.Name, caller access.Caller, address Address, body io.Reader, w keepalive.Flusher, staysOpen bool) error {
	input := s.getReader(body)
	defer s.putReader(input)
	commands := &commandReader{Reader: s.Memory.Reader(share.CallerOf(ctx), input)}
	commands.transport, _ = w.(IdleTimeoutExtender)
	defer commands.Close()
	request, err := s.readCommands(commands)
	if err == nil && request.HasPack() {
		commands.awaitPack(input)
	}
	commands.endSilence()
	response := &response{request: request, w: w, trace: trace.From(ctx), staysOpen: staysOpen}
	if err != nil {
		response.trace.Refuse(err)
		return response.abort(err)
	}
	if len(request.Commands) == 0 {
		return response.readToEnd(input) // Git sends an empty push to test its credentials before a large one.
	}
	response.inPlace = s.findInPlace(ctx, name, caller, request.Commands)
	verdicts, err := s.pushCommands(ctx, name, caller, input, response)
	response.logOutcome(verdicts, err)
	if fault.Is(err, fault.OutcomeUnknown) {
		const advice = "fetch to see whether the push was applied"
		return response.abort(fault.PublicAs("the outcome is unknown: "+advice, fmt.Errorf("%w: %s", err, advice)))
	}
	if response.target != nil {
		name = response.target.Name()
	}
	response.notice = address.renameNotice(name) + response.notice
	if err == nil && address.Site != "" && request.Sideband {
		response.notice += s.compareLinks(ctx, name, address.Site, request, verdicts)
	}
	return response.report(verdicts, err)
}

// Submit is Receive for a push that the server put together for a caller. data is
// its pack, or empty if it only deletes. An error refuses all commands, unless its
// code is fault.OutcomeUnknown.
func (s *Service) Submit(ctx context.Context, name repo.Name, caller access.Caller, request *protocol.Push, data io.Reader) (verdicts []error, err error) {
	input := s.getReader(data)
	defer s.putReader(input)
	outcome, err := s.push(ctx, name, caller, input, &response{request: request}, &push.Request{Push: request})
	return outcome.Verdicts, err
}

func (s *Service) readCommands(input io.Reader) (*protocol.Push, error) {
	limited := &io.LimitedReader{R: input, N: min(s.MaxRequestSize, math.MaxInt64-1) + 1}
	request, err := protocol.ReadPush(limited, s.MaxCommands)
	switch {
	case limited.N == 0:
		err = fmt.Errorf("%w: its commands take more than %d bytes (see the server's --max-request-size)", protocol.ErrTooLarge, s.MaxRequestSize)
	case errors.Is(err, protocol.ErrTooLarge):
		err = fmt.Errorf("%w (see the server's --max-commands)", err)
	}
	return request, err
}

// push completes a request, of which the caller has set what to change, with its pack from input. It then pushes it.
func (s *Service) push(
	ctx context.Context, name repo.Name, caller access.Caller, input *bufio.Reader, response *response, request *push.Request,
) (outcome push.Outcome, err error) {
	timer := &stageTimer{since: time.Now()}
	if !request.DryRun {
		defer func() { s.meters.recordPush(timer, cmp.Or(err, cmp.Or(outcome.Verdicts...))) }()
	}
	target, err := s.Pusher.Target(ctx, name, func(redirect *repo.Redirect) error { return caller.Follow(ctx, redirect, access.Write) })
	if err != nil {
		return outcome, err
	}
	response.target = target
	if request.Landing != nil { // A landing costs too much to leave this until the hook.
		if err := caller.MayChange(target.Name(), request.Landing.Target); err != nil {
			return outcome, err
		}
	}
	check := pushCheck{s, target, caller, request, response, timer}
	request.Actor = caller.Actor
	request.UserPattern = caller.UserPattern()
	request.Teams = caller.Teams()
	request.ReadsAllOf = caller.ReadsAllOf
	request.Hook = check.decide
	request.HasProgram = s.PreReceive.Program != ""
	if request.HasPack() || request.Landing != nil {
		if request.Pack, err = s.Quarantine.Receive(input, request.Format, response.progress()); err != nil {
			s.emptyCachesIfFull(err)
			return outcome, err
		}
		defer request.Pack.Close()
	}
	if err := response.readToEnd(input); err != nil {
		return outcome, err
	}
	defer response.keepAlive(s.KeepAlive).Stop()
	timer.enter(stageCheck)
	outcome, err = target.Push(ctx, request)
	if s.emptyCachesIfFull(err) {
		timer.enter(stageCheck)
		outcome, err = target.Push(ctx, request)
	}
	if fault.Is(err, fault.Locked) {
		err = cmp.Or(check.checkGrants(), err) // Unlocking would not help a caller who lacks a grant.
	}
	return outcome, err
}

func (s *Service) emptyCachesIfFull(err error) bool {
	full := errors.Is(err, syscall.ENOSPC)
	if full {
		s.EmptyCaches()
	}
	return full
}

// readToEnd reads the rest of a request, so that a push that was cut off changes nothing.
func (r *response) readToEnd(input *bufio.Reader) error {
	if r.staysOpen {
		return nil // The request ended with its last flush, or with the pack's checksum.
	}
	_, err := input.Discard(maxTrailing)
	switch {
	case err == nil:
		return fmt.Errorf("%w: more data follows the push", protocol.ErrMalformed)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("read the end of the push: %w", err)
	}
	return nil
}

func (s *Service) getReader(body io.Reader) *bufio.Reader {
	if input, ok := s.readers.Get().(*bufio.Reader); ok {
		input.Reset(body)
		return input
	}
	return bufio.NewReaderSize(body, 64<<10)
}

func (s *Service) putReader(input *bufio.Reader) {
	input.Reset(nil)
	s.readers.Put(input)
}
