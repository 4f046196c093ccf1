package exact

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
)

// dice make all the choices of one seed.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// sortedKeys keeps the order of a map, which differs from run to run, out of a seed's choices.
func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func pickKey[K cmp.Ordered, V any](d dice, m map[K]V) K { return pick(d, sortedKeys(m)...) }
