package login

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/handoff"
)

// askTimeout is how long the user has to sign in and confirm.
const askTimeout = 15 * time.Minute

var (
	errTimeout = fmt.Errorf("no answer came within %.0f minutes", askTimeout.Minutes())
	errNoInput = errors.New("standard input has no token, and no answer from the page")
)

// Ask gets a token for a server from the user. It takes whichever comes first: the answer that a browser on this machine
// brings, an answer that the user pastes from a browser elsewhere, or a pasted token.
func Ask(ctx context.Context, server Server, useBrowser bool, stdin io.Reader, stderr io.Writer) (Login, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, errTimeout)
	defer cancel()
	key, err := handoff.NewKey()
	if err != nil {
		return Login{}, err
	}
	page := string(server) + handoff.Path + "?" + url.Values{handoff.KeyParameter: {key.Public().String()}}.Encode()

	var fromBrowser <-chan handoff.Contents
	introduction := "Open this address in a browser on any machine"
	if command := browserCommand(); useBrowser && command != nil && !isRedirected(stdin) {
		l, err := listen(key)
		if err == nil {
			defer l.server.Close()
			err = openBrowser(command, fmt.Sprintf("%s&%s=%d", page, handoff.PortParameter, l.port))
		}
		if err == nil {
			fromBrowser = l.answers
			introduction = "Confirm the login in your browser. If no page opened, open this address on any machine"
		}
	}
	fmt.Fprintf(stderr, "%s, and paste its answer here:\n\n    %s\n\nThe page must show the code %s. You can also paste a token that you have.\n",
		introduction, page, key.Public().Code())

	fromUser, restore, err := startReading(ctx, stdin, stderr)
	if err != nil {
		return Login{}, err
	}
	defer restore()
	for {
		select {
		case <-ctx.Done():
			return Login{}, context.Cause(ctx)
		case contents := <-fromBrowser:
			return accept(server, contents)
		case p := <-fromUser:
			if !errors.Is(p.err, io.EOF) || fromBrowser == nil {
				return acceptPasted(server, key, p)
			}
		}
	}
}

func acceptPasted(server Server, key handoff.PrivateKey, p pasted) (Login, error) {
	switch {
	case errors.Is(p.err, io.EOF):
		return Login{}, errNoInput
	case p.err != nil:
		return Login{}, p.err
	case !handoff.IsAnswer(p.line):
		return Login{Server: server, Token: p.line}, nil
	}
	contents, err := key.Open(p.line)
	if err != nil {
		return Login{}, err
	}
	return accept(server, contents)
}

// accept refuses a token that another server made, since it would be sent to this one.
func accept(server Server, contents handoff.Contents) (Login, error) {
	if maker, err := ParseServer(contents.Server); err != nil || maker != server {
		return Login{}, fmt.Errorf("the answer came from %.200q and not from %s, so its token was not used: if that is the server's public address, log in to it instead",
			contents.Server, server)
	}
	return Login{Server: server, Token: contents.Token, Created: true}, nil
}
