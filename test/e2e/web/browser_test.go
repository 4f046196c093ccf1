package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const (
	markup = `<img src=x onerror="document.title='ran'">`
	script = `<script>document.title='ran'</script>`
	logo   = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">` + script + `<rect width="40" height="20"/></svg>`
	readme = `<p align="center"><img src="docs/the logo.svg" onload="document.title='ran'"></p>` + script + `

# Title

![badge](https://other.invalid/badge.svg) [The guide](docs/guide.md#usage)
`
)

// TestInChromium makes all its checks in one browser, since a browser is slow to start.
func TestInChromium(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	b := startBrowser(t)
	long := strings.Repeat("long", 50)
	first := p.commit(markup, "README.md", readme, "docs/the logo.svg", logo, "docs/guide.md", "## Usage", "page.html", script, markup, long, long, long)
	second := p.commit(long, "main.go", "package main\n\n// "+long+"\n", "lines.md", manyLines)
	var tags strings.Builder
	for i := range 120 {
		fmt.Fprintf(&tags, "create refs/tags/v%d %s\n", i, second)
	}
	p.git.Pipe([]byte(tags.String()), "update-ref", "--stdin")
	p.push("refs/tags/*", "main", "main:refs/heads/fix/<img/src=x>"+long)
	home := p.URL + "/" + p.Name

	b.keepsLinesThroughSignIn(home, p.Token)
	b.loads(http.StatusOK, click(".site button"))
	b.signsIn(home, p.Token)
	b.showsContentAsText(home, first)
	b.worksByKeyboard(home)
	b.linksToLines(home, second)
	b.findsLinesAndHeadingsThatThePageLacks(home)
	b.passesThePicker(home)
	b.copies(home, home+".git")
	b.worksWithoutScript(home, second)
	p.push(first + ":main")
	b.fitsAPhone(home, "", "/tree/"+second+"/main.go", "/commits", "/commit/"+first, "/branches", "/compare?to="+second, "/activity", "/restore?change=1")
	b.requestedOnly(p.URL)

	b.loads(http.StatusOK, chromedp.Navigate(home+"/activity"))
	b.loads(http.StatusOK, click(`.move a[href*="/restore"]`))
	b.isRefusedFromAnotherOrigin("main form")
	equal(t, "main before the confirmation", p.Refs()["refs/heads/main"], first)
	b.loads(http.StatusOK, click("button.danger"))
	equal(t, "main after it", p.Refs()["refs/heads/main"], second)

	b.reviewsAndMerges(p)
	b.signsOut(home, "/raw/main/main.go", "/diff?to=main")
	b.logsIn(p)
	b.fillsInForms(p)
}

// signsOut signs out, and then presses Back to check that the pages at paths are no longer shown.
func (b *browser) signsOut(home string, paths ...string) {
	for _, path := range paths {
		b.loads(http.StatusOK, chromedp.Navigate(home+path))
	}
	b.loads(http.StatusOK, chromedp.Navigate(home))
	b.loads(http.StatusOK, click(".site button"))
	for range len(paths) + 1 {
		b.loads(http.StatusUnauthorized, chromedp.NavigateBack())
		b.expect(`document.querySelector("h1").innerText`, "Sign in")
	}
	b.expect("location", home+paths[0])
}

func (b *browser) signsIn(home, token string) {
	b.loads(http.StatusUnauthorized, chromedp.Navigate(home))
	b.loads(http.StatusOK, chromedp.SetValue(chromedp.CSS("#Token"), " "+token+" "), click("main button"))
	b.expect("location", home)
	b.expect("document.cookie", "")
}

func (b *browser) showsContentAsText(home, commit string) {
	b.expect(`document.querySelector(".document img").naturalWidth`, "40")
	b.loads(http.StatusOK, click(`.document a[href*="guide"]`))
	b.expect(`document.querySelector(":target").parentElement.innerText`, "Usage")
	for _, path := range []string{"", "/commit/" + commit, "/tree/main/page.html", "/raw/main/page.html", "/raw/main/docs/the%20logo.svg"} {
		b.loads(http.StatusOK, chromedp.Navigate(home+path))
		b.expect(`[document.title == "ran", document.querySelectorAll("script:not([integrity]), [onerror], [onload]").length, /<(img|script)/.test(document.body.innerText)]`, "false,0,true")
	}
	b.expect("origin", "null")
}

func (b *browser) worksByKeyboard(home string) {
	b.loads(http.StatusOK, chromedp.Navigate(home+"/tree/main/main.go"))
	b.do(chromedp.KeyEvent(kb.Tab))
	b.expect(`[document.activeElement.innerText, document.activeElement.offsetWidth > 50]`, "Skip to content,true")
	b.do(chromedp.KeyEvent(kb.Enter), chromedp.WaitReady(chromedp.CSS("main:target")), chromedp.KeyEvent(kb.Tab))
	b.expect(`[document.activeElement.matches(".picker"), getComputedStyle(document.activeElement).outlineStyle]`, "true,solid")
	b.do(chromedp.KeyEvent(kb.Enter), chromedp.WaitVisible(chromedp.CSS(".choices")))
	b.loads(http.StatusOK, chromedp.KeyEvent(strings.Repeat(kb.Tab, 3)+kb.ArrowDown+kb.Enter))
	b.expect(`document.querySelector(".picker bdi").textContent.slice(0, 15)`, "fix/<img/src=x>")
}

// fitsAPhone checks the pages on a phone's screen, in dark mode.
func (b *browser) fitsAPhone(home string, paths ...string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	check(b.t, err)
	b.do(chromedp.EmulateViewport(360, 740))
	for _, path := range paths {
		b.loads(http.StatusOK, chromedp.Navigate(home+path))
		b.expect(`/* `+path+` */ [document.documentElement.scrollWidth <= 360, getComputedStyle(document.body).backgroundColor]`, "true,rgb(18, 23, 27)")
	}
}

// isRefusedFromAnotherOrigin submits one of the page's own forms from another port. SameSite does not stop that.
func (b *browser) isRefusedFromAnotherOrigin(selector string) {
	page, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`[location.href, document.querySelector("`+selector+`").outerHTML]`))
	check(b.t, err)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><base href="%s">%s`, page[0], page[1])
	}))
	defer other.Close()
	defer other.CloseClientConnections()
	b.loads(http.StatusOK, chromedp.Navigate(other.URL))
	b.loads(http.StatusForbidden, click("button"))
	b.loads(http.StatusOK, chromedp.Navigate(page[0]))
}
