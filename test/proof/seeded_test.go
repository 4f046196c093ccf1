package proof

import (
	"flag"
	"testing"

	"github.com/refkeeper/refkeeper/test/proof/invariant"
)

var (
	firstSeed = flag.Uint64("proof.seed", 1, "the first seed")
	seeds     = flag.Int("proof.seeds", 6, "how many seeds of pushes to run, at least; landings get half as many")
	duration  = flag.Duration("proof.for", 0, "how long to run more seeds for")
	until     = flag.String("proof.until", "", "run until this invariant is violated, whatever others are")
)

func TestSeeded(t *testing.T) {
	Seeded(t, Run{First: *firstSeed, Seeds: *seeds, For: *duration, Until: invariant.Name(*until)}, InMemory)
}

func TestSeededLandings(t *testing.T) {
	Seeded(t, Run{First: *firstSeed, Seeds: (*seeds + 1) / 2, For: *duration, Until: invariant.Name(*until), Landings: true}, InMemory)
}
