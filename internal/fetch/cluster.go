package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	// maxListBytes bounds a chart's lookup of a list, which passes through the agent.
	maxListBytes = 16 << 20
	listPage     = 25
)

// cluster answers what charts and expressions ask about the spoke.
type cluster struct {
	client    *kube.Client
	kinds     *spoke.Kinds
	executors *executor.Checker

	mu      sync.Mutex
	version *version.Info
	read    time.Time
}

func (c *cluster) serverVersion(ctx context.Context, maxAge time.Duration) (*version.Info, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.version == nil || time.Since(c.read) >= maxAge {
		info, err := c.kinds.ServerVersion(ctx)
		if err != nil {
			return nil, err
		}
		c.version, c.read = info, time.Now()
	}
	return c.version, nil
}

func (c *cluster) gitVersion(ctx context.Context, maxAge time.Duration) (string, error) {
	info, err := c.serverVersion(ctx, maxAge)
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

// capabilities are read anew for each chart, as Helm does, since nothing tells the agent of a CRD that no work uses.
func (c *cluster) capabilities(ctx context.Context) (*engine.Capabilities, error) {
	info, err := c.serverVersion(ctx, 0)
	if err != nil {
		return nil, err
	}
	failed, err := c.kinds.Load(ctx)
	if err != nil {
		return nil, err
	}
	capabilities := &engine.Capabilities{GitVersion: info.GitVersion, Major: info.Major, Minor: info.Minor, APIVersions: c.kinds.APIVersions()}
	for groupVersion := range failed {
		capabilities.APIVersions = append(capabilities.APIVersions, groupVersion.String())
	}
	return capabilities, nil
}

func (c *cluster) may(ctx context.Context, work *workv1.ManifestWork, ref spoke.Ref, verb string) error {
	if work.Spec.Executor == nil {
		return nil
	}
	err := c.executors.May(ctx, work.Spec.Executor, ref, verb)
	if executor.Denied(err) {
		return &executor.DeniedError{Message: fmt.Sprintf("the executor %s may not %s it", manifest.ExecutorOf(work), verb)}
	}
	return err
}

// lookup reads with the work's rights.
func (c *cluster) lookup(ctx context.Context, work *workv1.ManifestWork, lookup engine.Lookup) (answer engine.Answer, err error) {
	kind := schema.FromAPIVersionAndKind(lookup.APIVersion, lookup.Kind)
	resource, namespaced, served := c.kinds.Resolve(kind)
	if !namespaced {
		lookup.Namespace = ""
	}
	nameless := namespaced && lookup.Namespace == "" && lookup.Name != "" ||
		len(content.IsPathSegmentName(lookup.Name))+len(content.IsPathSegmentName(lookup.Namespace)) > 0
	if !served || nameless {
		return answer, nil
	}
	ref := spoke.Ref{Key: manifest.Key{Group: kind.Group, Resource: resource, Namespace: lookup.Namespace, Name: lookup.Name}, Version: kind.Version}
	objects, verb := c.client.Collection(kind.GroupVersion().WithResource(resource), lookup.Namespace), "get"
	if lookup.Name == "" {
		verb = "list"
	}
	switch err = c.may(ctx, work, ref, verb); {
	case err != nil:
	case lookup.Name == "":
		answer.Object, err = list(ctx, objects, lookup)
	default:
		answer.Object, err = objects.Get(lookup.Name).Do(ctx)
	}
	// A name may come from a Secret, so only the program, which can tell, may put one in a message.
	_, tooLong := errors.AsType[*engine.Error](err)
	switch {
	case err == nil || tooLong:
		return answer, err
	case apierrors.IsNotFound(err):
		return engine.Answer{}, nil
	case executor.Denied(err):
		return engine.Answer{Forbidden: fmt.Sprintf("%s: %v", ref.Key, err)}, nil
	case apierrors.IsForbidden(err):
		return engine.Answer{Forbidden: fmt.Sprintf("%s: the agent may not %s it", ref.Key, verb)}, nil
	}
	return answer, &engine.Error{Message: fmt.Sprintf("the cluster did not answer a lookup of %s (%s)", ref.GroupResource(), cmp.Or(string(apierrors.ReasonForError(err)), "no reply")), Temporary: true}
}

func list(ctx context.Context, objects kube.Collection, lookup engine.Lookup) ([]byte, error) {
	result := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   struct{}          `json:"metadata"`
		Items      []json.RawMessage `json:"items"`
	}{APIVersion: lookup.APIVersion, Kind: lookup.Kind + "List", Items: []json.RawMessage{}}
	size := 0
	for item, err := range kube.Items[map[string]json.RawMessage](ctx, objects, kube.ListOptions{LabelSelector: lookup.LabelSelector, PageSize: listPage}) {
		if err != nil {
			return nil, err
		}
		// The server leaves these out of a built-in kind's items, and Helm's client puts them back.
		item["apiVersion"], _ = json.Marshal(lookup.APIVersion)
		item["kind"], _ = json.Marshal(lookup.Kind)
		data, err := json.Marshal(item)
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxListBytes {
			return nil, &engine.Error{Message: fmt.Sprintf("a lookup of all objects of kind %s passes the limit of %d MiB", lookup.Kind, maxListBytes>>20)}
		}
		result.Items = append(result.Items, data)
	}
	return json.Marshal(result)
}
