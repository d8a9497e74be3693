package image

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// HasPodSpec reports whether the kind is a built-in one with containers.
func HasPodSpec(kind schema.GroupKind) bool { return podSpecPath(kind) != nil }

func podSpecPath(kind schema.GroupKind) []string {
	switch kind.String() {
	case "Pod":
		return []string{"spec"}
	case "PodTemplate":
		return []string{"template", "spec"}
	case "ReplicationController", "Deployment.apps", "ReplicaSet.apps", "DaemonSet.apps", "StatefulSet.apps", "Job.batch":
		return []string{"spec", "template", "spec"}
	case "CronJob.batch":
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	return nil
}

// PullSecrets are the compiled imagePullSecrets of one override rule.
type PullSecrets []*template.Text

// CompilePullSecrets checks the names that have no expression.
func CompilePullSecrets(names []string, compiler *template.Compiler) (secrets PullSecrets, err error) {
	for i, name := range names {
		text, err := compiler.Text(name)
		if err == nil && text.Constant() {
			err = checkSecretName(name)
		}
		if err != nil {
			return nil, fmt.Errorf("image pull secret %d: %w", i+1, err)
		}
		secrets = append(secrets, text)
	}
	return secrets, nil
}

func checkSecretName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.300q is not the name of a Secret", name)
	}
	return nil
}

// Add appends, in place, the Secrets that an object's pod spec lacks, and reports whether there were any.
func (p PullSecrets) Add(kind schema.GroupKind, object document.Fields, scope *template.Scope) (changed bool, err error) {
	podSpec := document.Object(object, podSpecPath(kind)...)
	if !HasPodSpec(kind) || podSpec == nil {
		return false, nil
	}
	for i, text := range p {
		name, err := text.Expand(scope)
		if err == nil {
			err = checkSecretName(name)
		}
		if err != nil {
			return false, fmt.Errorf("image pull secret %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(document.Objects(podSpec, "imagePullSecrets"), func(secret document.Fields) bool { return secret["name"] == name }) {
			secrets, _ := podSpec["imagePullSecrets"].([]any)
			podSpec["imagePullSecrets"], changed = append(secrets, document.Fields{"name": name}), true
		}
	}
	return changed, nil
}
