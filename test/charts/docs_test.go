package charts

import (
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/reference"
)

type ruleFile struct {
	Groups []struct {
		Rules []map[string]any `json:"rules"`
	} `json:"groups"`
}

func alertsOf(chart string) []map[string]any {
	var file ruleFile
	Expect(yaml.Unmarshal([]byte(read(chart, "files/alerts.yaml")), &file)).To(Succeed())
	Expect(file.Groups).To(ConsistOf(HaveField("Rules", Not(BeEmpty()))))
	return file.Groups[0].Rules
}

// valueRows gives a row for each key that has a comment. One without must be a group of further keys.
func valueRows(prefix string, group *yamlv3.Node) (rows string) {
	Expect(group.Kind == yamlv3.MappingNode && len(group.Content) > 0).To(BeTrue(), "%s needs a comment", prefix)
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		if key.HeadComment == "" {
			rows += valueRows(prefix+key.Value+".", value)
			continue
		}
		value.Style |= yamlv3.FlowStyle
		oneLine := strings.Join(strings.Fields(string(must.Get(yamlv3.Marshal(value)))), " ")
		meaning := strings.TrimSuffix(strings.TrimPrefix(key.HeadComment, "# "), ".")
		rows += fmt.Sprintf("| `%s%s` | `%s` | %s |\n", prefix, key.Value, oneLine, meaning)
	}
	return rows
}

var _ = DescribeTableSubtree("The docs", func(chart string) {
	It("list every value", func() {
		var values yamlv3.Node
		Expect(yamlv3.Unmarshal([]byte(read(chart, "values.yaml")), &values)).To(Succeed())
		reference.Check(GinkgoT(), filepath.Join(root, "docs/values.md"), filepath.Base(chart),
			"| Value | Default | Meaning |\n|-|-|-|\n"+valueRows("", values.Content[0]))
	})

	It("have a runbook line for every alert, and each alert has a test", func() {
		runbook, tests := read("docs/operations.md"), read("test/charts/alerts", strings.TrimPrefix(filepath.Base(chart), "bespoke-")+".yaml")
		for _, alert := range alertsOf(chart) {
			severity := alert["labels"].(map[string]any)["severity"]
			Expect(runbook).To(ContainSubstring("| `%s` | %s | %s |", alert["alert"], severity, alert["for"]))
			Expect(tests).To(ContainSubstring("- alertname: %s\n", alert["alert"]))
		}
	})
},
	Entry("of the agent's chart", helm.AgentChart),
	Entry("of the hub's chart", helm.HubChart),
)
