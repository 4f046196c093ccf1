package web

import (
	"fmt"
	"net"
	"net/url"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/auth/handoff"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

// loginRequest is what "refkeeper login" puts into the address of its page.
type loginRequest struct {
	key handoff.PublicKey
	// listener is the origin at which the command waits. It is empty if the user will paste the answer.
	listener string
}

// readLoginRequest takes only a port from the address, so that no link can have the answer sent to another machine.
func (v *visit) readLoginRequest() (request loginRequest, err error) {
	request.key, err = handoff.ParsePublicKey(v.Query(handoff.KeyParameter))
	if err != nil {
		return request, fmt.Errorf("%w: %w", httpio.ErrBadRequest, err)
	}
	text := v.Query(handoff.PortParameter)
	if text == "" {
		return request, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return request, fmt.Errorf("%w: the port must be a number from 1 to 65535, not %.40q", httpio.ErrBadRequest, text)
	}
	request.listener = "http://" + net.JoinHostPort(handoff.Host, fmt.Sprint(port))
	return request, nil
}

type loginPage struct {
	User, Code, Action, Cancel string
	IsAdmin                    bool
	Fields                     credentialForm
}

func showLogin(v *visit, f form) error {
	request, err := v.readLoginRequest()
	if err != nil {
		return err
	}
	if request.listener != "" {
		v.formOrigins = []string{request.listener} // Browsers apply form-action to the redirect that follows a form, too.
	}
	return showForm(v, f, "login", "Log in a command line", loginPage{
		User: v.Caller.User, IsAdmin: v.Caller.Admin, Code: request.key.Code(), Fields: v.credentialForm(f, defaultTokenLifetime),
		Action: withQuery(v.handler.link(handoff.Path), handoff.KeyParameter, request.key.String(), handoff.PortParameter, v.Query(handoff.PortParameter)),
		Cancel: v.handler.link("/"),
	})
}

func (h *Handler) confirmLogin(v *visit, typed url.Values) error {
	request, err := v.readLoginRequest()
	if err != nil {
		return err
	}
	wanted, err := v.readCredential(typed)
	if err != nil {
		return err
	}
	token, _, err := h.Credentials.Mint(v.Ctx, v.Caller, wanted)
	if err != nil {
		return err
	}
	answer, err := request.key.Seal(handoff.Contents{Server: v.addressInBrowser(), Token: token})
	switch {
	case err != nil:
		return fmt.Errorf("seal the token: %w", err)
	case request.listener != "":
		return v.seeOther(withQuery(request.listener+"/", handoff.AnswerParameter, answer))
	}
	return v.showSecret(secretPage{
		Title: "Paste this into your terminal", Secret: answer,
		Explanation: "Only the command that shows the code " + request.key.Code() + " can use it. Do not send it to anyone: whoever asks for it wants your access.",
	})
}

// addressInBrowser returns the address of the site on which a form was submitted. It differs from siteURL
// if the server has several names, or is behind a proxy that it was not told of.
func (v *visit) addressInBrowser() string {
	site := v.siteURL()
	if origin, err := url.Parse(v.Request.Header.Get("Origin")); err == nil && origin.Host != "" {
		site.Scheme, site.Host = origin.Scheme, origin.Host
	}
	return site.String()
}
