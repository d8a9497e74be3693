package executor

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

func TestAChangeCountsOnlyWhereItCanAffectTheExecutor(t *testing.T) {
	named := func(namespace, name string) types.NamespacedName {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	robot, other := named("shop", "robot"), userOf(named("shop", "other"))
	local, global := named("shop", "local"), named("", "global")
	bind := func(name, role types.NamespacedName, subjects ...string) func(*epochs) {
		return func(e *epochs) { e.setBinding(name, binding{role, subjects}) }
	}
	change := func(role types.NamespacedName) func(*epochs) { return func(e *epochs) { e.changeRole(role) } }
	for name, test := range map[string]struct {
		change func(*epochs)
		want   []string
	}{
		"its Role":                               {change(local), []string{"shop"}},
		"a ClusterRole that a RoleBinding gives": {change(named("", "edit")), []string{"lab"}},
		"a ClusterRole that its group has":       {change(global), []string{"", "shop", "lab"}},
		"a Role of the same name elsewhere":      {change(named("lab", "local")), nil},
		"a ClusterRole of the same name":         {change(named("", "local")), nil},
		"its binding's deletion":                 {bind(local, types.NamespacedName{}), []string{"shop"}},
		"its binding with another role":          {bind(local, global, userOf(robot)), []string{"shop"}},
		"its binding with a further subject":     {bind(local, local, other, userOf(robot)), nil},
		"its binding without it":                 {bind(local, local, other), []string{"shop"}},
		"a binding where it applies nothing":     {bind(named("far", "new"), global, userOf(robot)), nil},
		"another's binding":                      {bind(named("", "new"), global, other), nil},
		"a list":                                 {func(e *epochs) { e.changeRights("", everyone) }, []string{"", "shop", "lab"}},
		"anything, after a forbidden review":     {func(e *epochs) { e.of(robot, "").reviewForbidden = true }, []string{"", "shop", "lab"}},
	} {
		e := newEpochs()
		bind(local, local, userOf(robot))(&e)
		bind(named("lab", "edit"), named("", "edit"), userOf(robot))(&e)
		bind(global, global, "system:authenticated")(&e)
		e.publish()
		e.of(robot, "shop")
		a := e.of(robot, "lab")

		test.change(&e)
		affected := e.publish()
		var changed []string
		for _, namespace := range []string{"", "shop", "lab"} {
			if a.epoch(namespace) != 0 {
				changed = append(changed, namespace)
			}
		}
		g := NewWithT(t)
		g.Expect(changed).To(Equal(test.want), name)
		g.Expect(affected).To(HaveLen(min(len(test.want), 1)), name)
		g.Expect(e.publish()).To(BeEmpty(), name)
	}
}
