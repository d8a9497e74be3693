package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// extraFlags are the flags of pack that add a Namespace, sets or a policy to the manifests.
type extraFlags struct {
	createNamespace bool
	overrides       []string
	dependencies    []v1alpha1.Dependency
}

func (f *extraFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.createNamespace, "create-namespace", false, "Add the Namespace that --namespace names, marked to stay when the work goes")
	flags.StringArrayVar(&f.overrides, "overrides", nil, "A file or folder of OverrideSets for the work to carry; repeatable")
	flags.Func("depends-on", "A work that must be healthy on the cluster first, as `NAME[@RANGE]`, such as 'cert-manager@>=1.18.0'; repeatable", func(text string) error {
		name, versions, hasVersions := strings.Cut(text, "@")
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return errors.New("it must be the name of a work or a ManifestWorkReplicaSet, which @ and a range of versions may follow")
		}
		if _, err := semver.NewConstraint(versions); hasVersions && (err != nil || versions == "") {
			return errors.New("a range such as >=1.18.0 must follow the @")
		}
		f.dependencies = append(f.dependencies, v1alpha1.Dependency{Name: name, Version: versions})
		return nil
	})
}

// readOverrides refuses a set that was written for one cluster, which in a work would patch all of them.
func (o *packOptions) readOverrides() (sets []source.Document, err error) {
	for _, path := range o.extras.overrides {
		found, err := source.Read(path, o.stdin)
		if err != nil {
			return nil, err
		}
		sets = append(sets, found...)
	}
	for _, d := range sets {
		if d.Kind.GroupKind() != (schema.GroupKind{Group: v1alpha1.GroupName, Kind: v1alpha1.OverrideSetKind}) {
			return nil, d.Errorf("--overrides takes the kind OverrideSet of %s, not %q of %s; other manifests go to -f", v1alpha1.APIVersion, d.Kind.Kind, d.Kind.GroupVersion())
		}
		if namespace := document.Text(d.Fields, "metadata", "namespace"); namespace != "" && namespace != o.cluster {
			return nil, d.Errorf("the set is for the cluster %s, and in a work it would apply wherever that goes; remove its namespace, and give its rules `clusters`", namespace)
		}
	}
	return sets, nil
}

// withDependencies adds the dependencies to the WorkPolicy among the documents, or to a new one.
func (f *extraFlags) withDependencies(documents []source.Document, work string) ([]source.Document, error) {
	if len(f.dependencies) == 0 {
		return documents, nil
	}
	kind := schema.FromAPIVersionAndKind(v1alpha1.APIVersion, v1alpha1.WorkPolicyKind)
	i := slices.IndexFunc(documents, func(d source.Document) bool { return d.Kind == kind })
	if i < 0 {
		i, documents = len(documents), append(documents, source.Document{Place: "--depends-on", Kind: kind, Fields: document.Fields{
			"apiVersion": v1alpha1.APIVersion, "kind": kind.Kind, "metadata": document.Fields{"name": "policy"},
		}})
	}
	policy := documents[i]
	spec, err := document.Strict[v1alpha1.WorkPolicySpec](policy.Fields["spec"])
	if err != nil {
		return nil, policy.Errorf("%w", err)
	}
	for _, added := range f.dependencies {
		switch j := slices.IndexFunc(spec.DependsOn, func(d v1alpha1.Dependency) bool { return d.Name == added.Name }); {
		case added.Name == work:
			return nil, fmt.Errorf("--depends-on: the work %s can't depend on itself", work)
		case j < 0:
			spec.DependsOn = append(spec.DependsOn, added)
		case spec.DependsOn[j] != added:
			return nil, policy.Errorf("the dependency %s is given twice, with different versions", added.Name)
		}
	}
	raw, _ := document.Encode(spec) // it came from JSON
	policy.Fields["spec"], err = document.Decode(raw)
	return documents, err
}

// keptNamespace stays when its work goes, as the one that helm creates does, since it may come to hold what others put there.
func keptNamespace(name string) (namespace workv1.Manifest) {
	namespace.Raw, _ = document.Encode(document.Fields{ // it has only text
		"apiVersion": "v1", "kind": "Namespace", "metadata": document.Fields{"name": name, "annotations": document.Fields{v1alpha1.KeepKey: "true"}},
	})
	return namespace
}
