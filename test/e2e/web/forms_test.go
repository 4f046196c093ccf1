package web

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// formWith returns the form that has a button with the text.
func (p page) formWith(button string) page {
	p.t.Helper()
	for _, f := range p.all("form") {
		if slices.ContainsFunc(f.all("button"), func(b page) bool { return b.text() == button }) {
			return f
		}
	}
	p.t.Fatalf("no button %q in: %.1000s", button, p.text())
	return p
}

func (p page) has(attribute string) bool {
	return slices.ContainsFunc(p.root.Attr, func(a html.Attribute) bool { return a.Key == attribute })
}

// values returns what a browser would send for a form, if nothing were typed.
func (p page) values() url.Values {
	values := url.Values{}
	for _, field := range slices.Concat(p.all("input"), p.all("button")) {
		isChoice := field.attribute("type") == "radio" || field.attribute("type") == "checkbox"
		if field.has("name") && (!isChoice || field.has("checked")) {
			values.Set(field.attribute("name"), field.attribute("value"))
		}
	}
	for _, field := range p.all("textarea") {
		values.Set(field.attribute("name"), "")
		if text := field.root.FirstChild; text != nil {
			values.Set(field.attribute("name"), strings.ReplaceAll(text.Data, "\n", "\r\n"))
		}
	}
	for _, field := range p.all("select") {
		for i, option := range field.all("option") {
			if i == 0 || option.has("selected") {
				values.Set(field.attribute("name"), option.attribute("value"))
			}
		}
	}
	return values
}

// press submits the form that has the button, as a browser does. typed alternates the names and values of the fields to change.
func (p page) press(button string, status int, typed ...string) page {
	p.t.Helper()
	f := p.formWith(button)
	values := f.values()
	for pair := range slices.Chunk(typed, 2) {
		fields := slices.Concat(f.all("input"), f.all("textarea"), f.all("select"))
		if !slices.ContainsFunc(fields, func(field page) bool { return field.attribute("name") == pair[0] }) {
			p.t.Fatalf("the form of %q has no field %s", button, pair[0])
		}
		values.Set(pair[0], pair[1])
	}
	var fields []string
	for name := range maps.Keys(values) {
		fields = append(fields, name, values.Get(name))
	}
	return f.submit(status, fields...)
}

// isRefused presses a button, and checks that the form comes back open, with the reason and with what was typed.
func (p page) isRefused(button string, status int, reason string, typed ...string) page {
	p.t.Helper()
	again := p.press(button, status, typed...)
	again.first("bad").contains(reason)
	f := again.formWith(button)
	for pair := range slices.Chunk(typed, 2) {
		equal(p.t, "the refused "+pair[0], f.values().Get(pair[0]), pair[1])
	}
	for _, folded := range again.all("adder") {
		equal(p.t, "the refused form is open", folded.has("open"), true)
	}
	return again
}

// row returns the item of a list that has the text.
func (p page) row(text string) page {
	p.t.Helper()
	for _, item := range p.all("li") {
		if strings.Contains(item.text(), text) {
			return item
		}
	}
	p.t.Fatalf("no row with %q in: %.1000s", text, p.text())
	return p
}
