package damage

import (
	"strings"
	"testing"
)

func TestDeleteWorksWhateverIsDamaged(t *testing.T) {
	for name, damage := range map[string]func(*project){
		"no pointer":              func(p *project) { p.bucket.remove(p.t, p.pointer()) },
		"a corrupt pointer":       func(p *project) { p.bucket.corrupt(p.t, p.pointer()) },
		"no newest manifest":      func(p *project) { p.bucket.remove(p.t, p.manifest(2)) },
		"a corrupt name":          func(p *project) { p.bucket.corrupt(p.t, nameOfApp) },
		"no manifest and no pack": removeAllValues,
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 2)
			p.warm.Stop()
			damage(p)
			cold := p.cold()
			run(t, cold, "repo", "delete", app, "--yes")
			run(t, cold, "repo", "gc", app, "--retain", "0s")
			for _, k := range keysOf(t, p.bucket) {
				if strings.Contains(k.name, "/packs/") {
					t.Errorf("%s outlasted the sweep", k.name)
				}
			}
			p.push(cold)
			p.serves(cold, app, p.last())
		})
	}
}

func removeAllValues(p *project) {
	for _, k := range keysOf(p.t, p.bucket) {
		if !k.mutable {
			p.bucket.remove(p.t, k)
		}
	}
}

func TestARepositoryThatWasDeletedWithoutItsPointerCanBeUndeleted(t *testing.T) {
	p := newProject(t, 2)
	p.bucket.remove(t, p.pointer())
	cold := p.cold()
	run(t, cold, "repo", "delete", app, "--yes")
	run(t, cold, "repo", "undelete", app)
	p.serves(p.warm, app, p.last())
}
