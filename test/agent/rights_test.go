package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	robot   = "{kind: ServiceAccount, name: robot, namespace: $ns}"
	someone = "{kind: ServiceAccount, name: someone, namespace: $ns}"
	// noticed is shorter than the minute after which a refusal is checked again anyway.
	noticed = 40 * time.Second
)

func clusterRole(name, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: ClusterRole, metadata: {name: $ns-%s}, %s}", rbac, name, fields)
}

func bound(roleKind, roleName, subjects string) string {
	return fmt.Sprintf("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [%s]", roleKind, roleName, subjects)
}

func roleBinding(name, roleKind, roleName, subjects string) string {
	return manifest(rbac, "RoleBinding", name, bound(roleKind, roleName, subjects))
}

func clusterRoleBinding(name, subjects string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: ClusterRoleBinding, metadata: {name: $ns-%s}, %s}", rbac, name, bound("ClusterRole", "$ns-"+name, subjects))
}

// checked waits for the verdict on a work's executor.
func (s *scene) checked(work *workv1.ManifestWork, allowed bool) {
	GinkgoHelper()
	verdict := ContainSubstring("not allowed to apply the resource")
	if allowed {
		verdict = HavePrefix("True")
	}
	Eventually(s.condition(work, "Applied")).WithTimeout(noticed).Should(verdict)
}

// awaitRights returns once the agent has taken in all changes of roles and bindings so far, its first list of them
// included, so that what it notices next can't be due to those. It shows that on an executor of its own.
func (s *scene) awaitRights() {
	GinkgoHelper()
	binding := roleBinding("witness", "ClusterRole", "admin", "{kind: ServiceAccount, name: witness, namespace: $ns}")
	work := s.submit("witness", configMap("witness", ""), orphaning(),
		spec("executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: $ns, name: witness}}}"))
	s.checked(work, false)
	s.create(binding)
	s.checked(work, true)
	s.delete(binding)
	s.checked(work, false)
	s.remove(work)
}

// spokeViaProxy restarts the agent with a proxy between it and the spoke.
func (s *scene) spokeViaProxy() *fleet.Proxy {
	proxy := must.Get(s.spokeUser.StartProxy())
	DeferCleanup(proxy.Stop)
	s.config.Spoke = proxy.Config
	s.restart()
	return proxy
}

func (s *scene) rightsSpecs() {
	manager := clusterRole("manager", "rules: ["+mayManageConfig+"]")
	refused := func() *workv1.ManifestWork {
		GinkgoHelper()
		work := s.submit("w", configMap("a", ""), asRobot())
		s.checked(work, false)
		s.awaitRights()
		return work
	}

	It("checks nothing again for a change that can't affect the executor", func() {
		s.empower(mayManageConfig + `, {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: ["*"]}`)
		s.create(role("other", mayWriteConfig))
		proxy := s.spokeViaProxy()
		var checks atomic.Int32
		proxy.Intercept(func(call *fleet.Call) {
			if isCheckOf(call, s.ns+":robot") {
				checks.Add(1)
			}
			call.Pass()
		})
		s.applied("w", configMap("a", ""), role("reader", mayWriteConfig), asRobot())
		s.awaitRights()
		before := checks.Load()
		Expect(before).NotTo(BeZero())

		s.create(manager)
		s.create(clusterRoleBinding("manager", someone+", {kind: Group, name: 'system:serviceaccounts:default'}, {kind: User, name: robot}"))
		s.create(roleBinding("other", "Role", "other", "{kind: ServiceAccount, name: robot, namespace: default}"))
		s.edit("by-hand", role("other", ""), "{rules: []}")
		s.edit("by-hand", roleBinding("robot", "Role", "robot", ""), "{subjects: ["+robot+", "+someone+"]}")
		s.create(in("default", roleBinding("$ns", "ClusterRole", "view", robot)))
		s.awaitRights()
		Consistently(checks.Load).Should(Equal(before))
	})

	It("follows a binding through every subject that can stand for the executor", func() {
		s.create(manager)
		binding := roleBinding("robot", "ClusterRole", "$ns-manager", someone)
		s.create(binding)
		work := refused()
		for _, subject := range []string{
			robot, "{kind: ServiceAccount, name: robot}", "{kind: User, name: 'system:serviceaccount:$ns:robot'}",
			"{kind: Group, name: 'system:serviceaccounts'}", "{kind: Group, name: 'system:serviceaccounts:$ns'}", "{kind: Group, name: 'system:authenticated'}",
		} {
			By(subject)
			s.edit("by-hand", binding, "{subjects: ["+someone+", "+subject+"]}")
			s.checked(work, true)
			s.edit("by-hand", binding, "{subjects: ["+someone+"]}")
			s.checked(work, false)
		}
	})

	It("follows a role that comes after its binding, and the deletion of either", func() {
		for _, pair := range [][2]string{
			{role("robot", mayManageConfig), roleBinding("robot", "Role", "robot", robot)},
			{manager, roleBinding("robot", "ClusterRole", "$ns-manager", robot)},
			{manager, clusterRoleBinding("manager", robot)},
		} {
			role, binding := pair[0], pair[1]
			By(binding)
			s.create(binding)
			work := refused()
			s.create(role)
			s.checked(work, true)
			s.delete(binding)
			s.checked(work, false)
			s.create(binding)
			s.checked(work, true)
			s.delete(role)
			s.checked(work, false)
			s.delete(binding)
			s.amend(work, orphaning())
			s.remove(work)
		}
	})

	It("follows an aggregated ClusterRole", func() {
		s.create(clusterRole("all", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $ns}}]}"))
		s.create(with(clusterRole("base", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`), "labels: {part-of: $ns}"))
		s.create(clusterRoleBinding("all", robot))
		work := refused()
		s.create(with(manager, "labels: {part-of: $ns}"))
		s.checked(work, true)
		s.delete(manager)
		s.checked(work, false)
	})

	It("notices what changed while a watch was broken", func() {
		s.empower("")
		proxy := s.spokeViaProxy()
		work := refused()
		for _, allowed := range []bool{true, false} {
			// An expired watch is no error, and is followed by a list.
			var expired atomic.Bool
			changed := make(chan struct{})
			proxy.Intercept(func(call *fleet.Call) {
				if call.Resource != "roles" || call.Verb != "watch" || expired.Swap(true) {
					call.Pass()
					return
				}
				_ = http.NewResponseController(call.Writer).Flush()
				select {
				case <-changed:
				case <-call.HTTP.Context().Done():
				}
				_, _ = fmt.Fprint(call.Writer, `{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
			})
			Eventually(expired.Load).Should(BeTrue())
			// Cutting the watches has made the agent check everything.
			s.awaitRights()
			s.empower(map[bool]string{true: mayManageConfig}[allowed])
			close(changed)
			s.checked(work, allowed)
		}
	})

	It("takes any role for the executor's while it may not watch bindings", func() {
		s.empower(mayWriteConfig)
		proxy := s.spokeViaProxy()
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "clusterrolebindings" {
				call.Fail(http.StatusForbidden)
			} else {
				call.Pass()
			}
		})
		s.create(clusterRoleBinding("manager", robot))
		work := refused()
		s.create(manager)
		s.checked(work, true)
		s.delete(manager)
		s.checked(work, false)
	})

	It("checks a binding for escalation again when the role that it binds changes", func() {
		s.empower(mayWriteConfig + `, {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: ["*"]}`)
		s.create(clusterRole("given", "rules: ["+mayWriteConfig+"]"))
		s.create(role("given", mayWriteConfig))
		work := s.applied("w", roleBinding("a", "ClusterRole", "$ns-given", someone), roleBinding("b", "Role", "given", someone), asRobot())
		s.awaitRights()
		for _, given := range []string{clusterRole("given", ""), role("given", "")} {
			s.edit("by-hand", given, "{rules: ["+mayManageConfig+"]}")
			s.checked(work, false)
			s.edit("by-hand", given, "{rules: ["+mayWriteConfig+"]}")
			s.checked(work, true)
		}
	})

	It("checks for escalation again once the agent may impersonate the executor", func() {
		s.empower(mayWriteConfig + `, {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, create, update, patch, delete]}`)
		rights := fleet.SpokeRights(s.ns)
		Expect(s.spokeUser.Revoke(s.ctx, rights)).To(Succeed())
		// The role admin allows impersonation too.
		limited := slices.Clone(rights[1:])
		limited[0].Rules = append(slices.DeleteFunc(slices.Clone(limited[0].Rules), func(rule rbacv1.PolicyRule) bool { return rule.Verbs[0] == "impersonate" }),
			fleet.Rule("", "configmaps secrets", "*"))
		Expect(s.spokeUser.Grant(s.ctx, limited)).To(Succeed())
		work := s.submit("w", role("reader", mayWriteConfig), asRobot())
		s.checked(work, false)
		s.awaitRights()
		Expect(s.spokeUser.Grant(s.ctx, rights[:1])).To(Succeed())
		s.checked(work, true)
	})
}

// isCheckOf reports whether a request is an access review for a service account, or is made as that account.
func isCheckOf(call *fleet.Call, account string) bool {
	if call.Resource != "subjectaccessreviews" {
		return strings.HasSuffix(call.HTTP.Header.Get("Impersonate-User"), account)
	}
	return bodyHas(call, account)
}
