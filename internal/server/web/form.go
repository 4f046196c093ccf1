package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

// form is the values of a page's fields, and the reason that they were refused, if they were.
type form struct {
	url.Values
	Problem string
	status  int
}

// formPage shows a page that has forms.
type formPage func(*visit, form) error

// blankForm returns the handler that shows a page before anything was typed.
func blankForm(page formPage) func(*visit) error {
	return func(v *visit) error { return page(v, form{}) }
}

// submitForm returns the handler of a form's target. If act is refused, page is shown again, with the reason and
// with what was typed. Any other failure gets the page for failures, since its outcome may be unknown.
func submitForm(act func(v *visit, typed url.Values) error, page formPage) func(*visit) error {
	return func(v *visit) error {
		typed, err := v.readForm()
		if err != nil {
			return err
		}
		err = act(v, typed)
		if err == nil || !fault.CodeOf(err).IsRefusal() {
			return err
		}
		v.Trace.Fail(err)
		class := httpio.Classify(err)
		class.SetRetryAfter(v.Header())
		return page(v, form{typed, v.WithAdvice(err).Error(), class.Status})
	}
}

// showForm is show for a formPage.
func showForm[T any](v *visit, f form, name, title string, page T) error {
	return showWithStatus(v, cmp.Or(f.status, http.StatusOK), name, title, page)
}

// splitList returns the items of a field in which commas or line breaks separate them.
func splitList(typed string) (items []string) {
	for item := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item := strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// secretPage shows a secret that was just made. It reads nothing, so that no failure can lose the secret.
type secretPage struct {
	Title, Secret, Explanation string
	// Back is empty if there is no page to return to.
	Back string
}

func (v *visit) showSecret(page secretPage) error { return show(v, "secret", page.Title, page) }

// section is the frame of a page that belongs to a group, such as a repository's settings.
type section struct {
	Heading string
	Pages   []link
	Form    form
}

// newSection marks the page whose text is current.
func newSection(current string, f form, pages ...link) section {
	for i := range pages {
		pages[i].Current = pages[i].Text == current
	}
	return section{Heading: current, Pages: pages, Form: f}
}

// confirmation is a button that asks a question before it submits a form.
type confirmation struct {
	Button, Question, Action string
	// Harmless says that the form removes nothing.
	Harmless bool
}
