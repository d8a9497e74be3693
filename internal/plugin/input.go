package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

func (s *session) namespace() string {
	if namespace, _, err := s.flags.ToRawKubeConfigLoader().Namespace(); err == nil {
		return namespace
	}
	return "default"
}

// hubConfig refuses an empty configuration, for which client-go would try a port on this machine.
func (s *session) hubConfig() (*rest.Config, error) {
	raw, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	if raw.CurrentContext == "" && *s.flags.Context == "" && *s.flags.APIServer == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil, errors.New("there is no kubeconfig for the hub: give --kubeconfig or --context")
	}
	config, err := s.flags.ToRESTConfig()
	if err == nil {
		config.QPS = -1
	}
	return config, err
}

func (s *session) readHub(ctx context.Context, scope source.Scope) (*source.Fleet, error) {
	config, err := s.hubConfig()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	hub, err := source.FromHub(ctx, client, scope)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w, so %s is not a hub; choose the hub with --context or --kubeconfig", err, config.Host)
	}
	return hub, err
}

func (s *session) readFiles(args ...string) (*source.Fleet, error) {
	if len(s.files) == 0 {
		return &source.Fleet{}, nil
	}
	documents, err := source.Read(append(s.files, args...), s.In)
	if err != nil {
		return nil, err
	}
	return source.FromFiles(documents, s.namespace())
}

// readChange reads the files and then the hub, unless the files bring their own clusters and works.
func (s *session) readChange(ctx context.Context, args ...string) (hub, change *source.Fleet, err error) {
	if change, err = s.readFiles(args...); err != nil {
		return nil, nil, err
	}
	if len(change.Clusters) > 0 && len(change.Works)+len(change.ReplicaSets) > 0 {
		return &source.Fleet{}, change, nil
	}
	if hub, err = s.readHub(ctx, source.Scope{Cluster: s.cluster}); err != nil {
		return nil, nil, fmt.Errorf("%w (to work without a hub, pass ManagedClusters and works with -f)", err)
	}
	return hub, change, nil
}
