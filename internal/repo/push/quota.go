package push

func (p *push) releaseClaim() {
	if p.repo == nil {
		p.claim.Withdraw()
	} else {
		p.claim.Release(p.repo.ID)
	}
	p.claim = nil
}
