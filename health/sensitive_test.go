package health

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestWhatASensitiveStatusTells(t *testing.T) {
	for status, tells := range map[string]bool{
		"conditions: [{message: TEXT}]":      false,
		"containerStatuses: [{image: TEXT}]": false,
		"errors: [TEXT]":                     false,
		"sync: {lastErrorMessage: TEXT}":     false,
		"conditions: [{reason: TEXT}]":       true,
		"phase: TEXT":                        true,
	} {
		g, live := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte("{metadata: {annotations: {bespoke.dev/sensitive: 'true'}}, status: {"+status+"}}"), &live.Object)).To(Succeed())
		matcher := ContainSubstring("TEXT")
		if !tells {
			matcher = Not(matcher)
		}
		g.Expect(fmt.Sprint(reportable(live))).To(matcher, status)
		g.Expect(fmt.Sprint(live)).To(ContainSubstring("TEXT"), "the live object is left as it was")
	}
}
