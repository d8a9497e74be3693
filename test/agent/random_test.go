package agent_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
)

func (s *scene) randomSpecs() {
	type claim struct {
		work    *workv1.ManifestWork
		tier    int
		content string
	}

	DescribeTable("keeps a contested object, which ends up as its holder's", func(seed int) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		cm, claims, made := configMap("a", ""), map[int]claim{}, 0
		strategies := []string{configured("configmaps", "updateStrategy: {type: Update}"), serverSide("configmaps", ""), orphaning()}
		change := func(slot int) {
			made++
			next := claim{claims[slot].work, 10 * (1 + random.IntN(3)), fmt.Sprint("k", random.IntN(4))}
			parts := []string{configMap("a", next.content+": x"), tier(next.tier), strategies[random.IntN(len(strategies))]}
			if next.work == nil {
				next.work = s.submit(fmt.Sprint(made), parts...)
			} else {
				s.revise(next.work, parts...)
			}
			claims[slot] = next
		}
		change(0)
		same := s.unmoved(uid, cm)

		for step := range 60 {
			slot := random.IntN(4)
			switch claimed := claims[slot]; {
			case random.IntN(12) == 0:
				s.restart()
			case claimed.work != nil && len(claims) > 1 && random.IntN(3) == 0:
				s.withdraw(claimed.work)
				delete(claims, slot)
			default:
				change(slot)
			}
			if step%10 != 9 {
				continue
			}
			lowest := slices.MinFunc(slices.Collect(maps.Values(claims)), func(a, b claim) int { return a.tier - b.tier }).tier
			var rightful []string
			for _, c := range claims {
				if c.tier == lowest {
					rightful = append(rightful, fmt.Sprintf(`%s{%q:"x"}`, c.work.Name, c.content))
				}
			}
			Eventually(s.field(cm, note("owner-work")+data)).Should(BeElementOf(rightful), "after step %d", step)
		}
		same()
	}, Entry("seed 1", 1), Entry("seed 2", 2), Entry("seed 3", 3))
}
