package gate

import (
	"net/http"
	"testing"
)

func TestARuleKeepsWhatARequestLeavesOut(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	const whole = "check lint by *, check test by ci, 2 approvals from lead-*"
	contains(t, admin.run("protect", "main", "--require-check", "test=ci,lint=*", "--require-approvals", "2", "--approver", "lead-*"), whole)
	contains(t, admin.run("protect", "main", "--allow", "ann"), "ann", whole)
	admin.call(http.MethodPost, "/rules", `{"ref":"main"}`, http.StatusOK)
	contains(t, admin.run("protect"), whole)

	lacks(t, admin.run("protect", "main", "--no-checks"), "check")
	contains(t, admin.run("protect", "main", "--require-approvals", "0"), "no rejection from lead-*")
	contains(t, admin.run("protect", "main", "--no-approvers", "--require-approvals", "1"), "1 approval from any writer")
	contains(t, admin.call(http.MethodPost, "/rules", `{"ref":"main","require_approvals":0}`, http.StatusOK), `[{"ref":"refs/heads/main"}]`)

	contains(t, admin.try("protect", "main", "--require-check", "test").Stderr, "test=USER")
	contains(t, admin.try("protect", "--require-approvals", "1").Stderr, "usage")
	for _, fields := range []string{`"require_checks":[{"name":"test"}]`, `"require_approvals":-1`, `"approvers":[" "]`} {
		admin.call(http.MethodPost, "/rules", `{"ref":"main",`+fields+`}`, http.StatusBadRequest)
	}
}
