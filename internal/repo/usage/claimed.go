package usage

import "sync"

// claimed adds up a node's claims on each quota. It is ready to use when zero.
type claimed struct {
	mu sync.Mutex
	// tallies has the names of the quotas that have claims, or are being checked.
	tallies map[string]*tally
}

type tally struct {
	// open is the size of the claims whose bytes the index may lack.
	open int64
	// settled grows by the size of each claim whose bytes the index has got.
	settled int64
	checks  int
}

// quotaCheck spans a read of the index. A claim that is settled meanwhile may be missing from what was read, so it
// still counts. Its bytes may then count twice, but they are never missed.
type quotaCheck struct {
	claimed *claimed
	quotas  []Quota
	// settled has each quota's tally.settled from before the read.
	settled []int64
}

func (c *claimed) beginCheck(quotas []Quota) quotaCheck {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tallies == nil {
		c.tallies = map[string]*tally{}
	}
	check := quotaCheck{claimed: c, quotas: quotas}
	for _, quota := range quotas {
		if c.tallies[quota.Name] == nil {
			c.tallies[quota.Name] = &tally{}
		}
		c.tallies[quota.Name].checks++
		check.settled = append(check.settled, c.tallies[quota.Name].settled)
	}
	return check
}

// admit starts to count a claim, unless it exceeds a quota. stored has what the index says for each quota.
func (check quotaCheck) admit(claim *Claim, stored []Figures) error {
	c := check.claimed
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, quota := range check.quotas {
		t := c.tallies[quota.Name]
		used := stored[i].Total() + t.open + t.settled - check.settled[i]
		if claim.size > quota.Size-used {
			return &Exceeded{Quota: quota, name: claim.name, used: used, history: stored[i].History, needed: claim.size}
		}
	}
	for _, quota := range check.quotas {
		c.tallies[quota.Name].open += claim.size
	}
	return nil
}

func (check quotaCheck) end() {
	check.claimed.update(check.quotas, func(t *tally) { t.checks-- })
}

// drop stops counting a claim, of which the index has got the given number of bytes.
func (c *claimed) drop(claim *Claim, settled int64) {
	c.update(claim.quotas, func(t *tally) {
		t.open -= claim.size
		t.settled += settled
	})
}

func (c *claimed) update(quotas []Quota, change func(*tally)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, quota := range quotas {
		t := c.tallies[quota.Name]
		change(t)
		if t.open == 0 && t.checks == 0 {
			delete(c.tallies, quota.Name)
		}
	}
}

// of returns the size of the open claims on a quota.
func (c *claimed) of(quota Quota) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tallies[quota.Name]; t != nil {
		return t.open
	}
	return 0
}
