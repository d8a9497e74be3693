package kube_test

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

func forbidden(why string) reply {
	return reply{http.StatusForbidden, fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":%q}`, `pods "a" is forbidden: `+why)}
}

func verdict(allowed bool) reply {
	return reply{http.StatusCreated, fmt.Sprintf(`{"status":{"allowed":%t}}`, allowed)}
}

func TestARefusalCountsOnlyIfAReviewConfirmsIt(t *testing.T) {
	byRights, byQuota := forbidden(`User "agent" cannot`), forbidden("exceeded quota")
	get := func(c kube.Collection) kube.Request { return c.Get("a") }
	create := func(c kube.Collection) kube.Request { return c.Create(struct{}{}) }
	asRobot := func(c kube.Collection) kube.Request {
		return create(c).As(types.NamespacedName{Namespace: "shop", Name: "robot"})
	}
	noImpersonation := forbidden(`User "agent" cannot impersonate resource "serviceaccounts"`)
	for name, c := range map[string]struct {
		request func(kube.Collection) kube.Request
		replies []reply
		stands  bool
	}{
		"the right is missing":         {get, []reply{byRights, verdict(false)}, true},
		"the right is there":           {get, []reply{byRights, verdict(true)}, false},
		"the review is refused too":    {get, []reply{byRights, byRights}, false},
		"a read in other words":        {get, []reply{byQuota, verdict(true)}, false},
		"a write that has the right":   {create, []reply{byRights, verdict(true)}, false},
		"a write fails admission":      {create, []reply{byQuota}, true},
		"another user lacks the right": {asRobot, []reply{byRights}, true},
		"it may not impersonate":       {asRobot, []reply{noImpersonation, verdict(false)}, true},
		"it may impersonate":           {asRobot, []reply{noImpersonation, verdict(true)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pods, requests := serveTo(t, kube.NewConfirmingClient, "shop", c.replies...)
			_, err := c.request(pods).Do(t.Context())
			g.Expect(err).To(MatchError(HavePrefix(`pods "a" is forbidden`)))
			g.Expect(apierrors.IsForbidden(err)).To(Equal(c.stands))
			g.Expect(apierrors.IsServiceUnavailable(err)).To(Equal(!c.stands))
			g.Expect(requests).To(HaveLen(len(c.replies)))
		})
	}
}

func TestAMissingRightIsReviewedOnce(t *testing.T) {
	g := NewWithT(t)
	refusal := forbidden(`User "agent" cannot`)
	pods, requests := serveTo(t, kube.NewConfirmingClient, "shop", refusal, verdict(false), refusal)
	for range 2 {
		_, err := pods.Get("a").Do(t.Context())
		g.Expect(err).To(Satisfy(apierrors.IsForbidden))
	}
	g.Expect([]string{<-requests, <-requests, <-requests}).To(HaveExactElements(
		HavePrefix("GET"), ContainSubstring(`{"namespace":"shop","verb":"get","version":"v1","resource":"pods","name":"a"}`), HavePrefix("GET"),
	))
}
