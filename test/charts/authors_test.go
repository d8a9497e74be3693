package charts

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apitypes "k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// author is a user who writes objects on the hub.
type author struct {
	*fleet.User
	client client.Client
}

func authorOf(user *fleet.User) author {
	return author{user, must.Get(client.New(user.Config, client.Options{}))}
}

// author returns a new user who may write every kind that the admission policy guards, and has the further roles.
func (c *cluster) author(ctx context.Context, further ...fleet.Role) author {
	GinkgoHelper()
	const verbs = "get list create update patch delete"
	user := must.Get(c.NewUser("author-" + utilrand.String(5)))
	Expect(user.Grant(ctx, append(further, fleet.Role{Name: "write", Rules: []rbacv1.PolicyRule{
		fleet.Rule(workv1.GroupName, "manifestworks manifestworkreplicasets", verbs),
		fleet.Rule(clusterv1.GroupName, "managedclusters managedclustersets managedclustersetbindings placements placementdecisions", verbs),
		fleet.Rule("bespoke.dev", "overridesets", verbs),
		fleet.Rule("apps", "controllerrevisions", verbs),
	}}))).To(Succeed())
	return authorOf(user)
}

func (a author) create(ctx context.Context, object *unstructured.Unstructured) error {
	return a.client.Create(ctx, object)
}

// try asks whether the hub would take an object.
func (a author) try(ctx context.Context, object *unstructured.Unstructured) error {
	return a.client.Create(ctx, object.DeepCopy(), client.DryRunAll)
}

func (a author) patch(ctx context.Context, object *unstructured.Unstructured, body string) error {
	return a.client.Patch(ctx, object, mergePatch(body))
}

func mergePatch(body string) client.Patch {
	return client.RawPatch(apitypes.MergePatchType, must.Get(yaml.YAMLToJSON([]byte("{"+body+"}"))))
}

// executeAs lets its holder use an executor in one namespace, or in all if that is empty.
func executeAs(executor, namespace string) fleet.Role {
	return fleet.Role{Name: executor, Namespace: namespace, Rules: []rbacv1.PolicyRule{fleet.Rule(workv1.GroupName, "manifestworks", "execute-as", executor)}}
}

// onSets lets its holder bind or join cluster sets.
func onSets(subresource string, sets ...string) fleet.Role {
	return fleet.Role{Name: subresource, Rules: []rbacv1.PolicyRule{fleet.Rule(clusterv1.GroupName, "managedclustersets/"+subresource, "create", sets...)}}
}

func beForbidden(format string, args ...any) types.GomegaMatcher {
	return And(MatchError(apierrors.IsForbidden, "IsForbidden"), MatchError(HaveSuffix(format, args...)))
}

// object has a new name, unless its body gives one.
func object(version, kind, namespace, body string) *unstructured.Unstructured {
	GinkgoHelper()
	o := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", version, kind, body), o)).To(Succeed())
	o.SetNamespace(namespace)
	if o.GetName() == "" {
		o.SetName("o" + utilrand.String(8))
	}
	return o
}
