package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// input reads the files and the hub that the flags name.
type input struct {
	stdin io.Reader
	flags *genericclioptions.ConfigFlags
	files []string
	// kustomizations are folders.
	kustomizations []string
	cluster        string
	// empty is the error about the first of the files that has no object, if others have some.
	empty error
	warn  func(notes ...string)
}

// readOnce fails after the end of its text, where a second flag that names standard input would get nothing.
type readOnce struct {
	reader io.Reader
	ended  bool
}

func (r *readOnce) Read(buffer []byte) (int, error) {
	if r.ended {
		return 0, errors.New("only one flag can read it; give the other a file")
	}
	n, err := r.reader.Read(buffer)
	r.ended = errors.Is(err, io.EOF)
	return n, err
}

func (in *input) namespace() string {
	if namespace, _, err := in.flags.ToRawKubeConfigLoader().Namespace(); err == nil {
		return namespace
	}
	return "default"
}

// hubConfig refuses an empty configuration, for which client-go would try a port on this machine.
func (in *input) hubConfig() (*rest.Config, error) {
	raw, err := in.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	if raw.CurrentContext == "" && *in.flags.Context == "" && *in.flags.APIServer == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil, cmp.Or(in.empty, errors.New("there is no kubeconfig for the hub: give --kubeconfig or --context"))
	}
	config, err := in.flags.ToRESTConfig()
	if err == nil {
		config.QPS = -1
	}
	return config, err
}

func (in *input) hubClient() (*kube.Client, error) {
	config, err := in.hubConfig()
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config, config.Timeout)
}

func (in *input) readHub(ctx context.Context, scope source.Scope) (*source.Fleet, error) {
	config, err := in.hubConfig()
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config, config.Timeout)
	if err != nil {
		return nil, err
	}
	hub, err := source.FromHub(ctx, client, scope)
	return hub, notAHub(err, config)
}

// notAHub adds advice to an error which says that the server lacks OCM's resources.
func notAHub(err error, config *rest.Config) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w, so %s is not a hub; choose the hub with --context or --kubeconfig", err, config.Host)
	}
	return err
}

func (in *input) hasFiles() bool { return len(in.files)+len(in.kustomizations) > 0 }

// readDocuments reads what -f and -k name. The arguments are further files, as when the shell expands a pattern after -f.
func (in *input) readDocuments(args ...string) (documents []source.Document, err error) {
	var empty []error
	for _, path := range slices.Concat(in.files, args) {
		found, err := source.Read(path, in.stdin)
		if errors.Is(err, source.ErrEmpty) {
			empty = append(empty, err)
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	for _, folder := range in.kustomizations {
		built, err := source.Kustomize(folder)
		if err != nil {
			return nil, err
		}
		documents = append(documents, built...)
	}
	if in.empty = cmp.Or(empty...); len(documents) == 0 {
		return nil, in.empty
	}
	for _, err := range empty {
		in.warn(err.Error())
	}
	return documents, nil
}

func (in *input) readFiles(args ...string) (*source.Fleet, error) {
	if !in.hasFiles() {
		return &source.Fleet{}, nil
	}
	documents, err := in.readDocuments(args...)
	if err != nil {
		return nil, err
	}
	return source.FromFiles(documents, in.namespace())
}

// readChange reads the files and then the hub, unless the files bring their own clusters and works.
func (in *input) readChange(ctx context.Context, args ...string) (hub, change *source.Fleet, err error) {
	if change, err = in.readFiles(args...); err != nil {
		return nil, nil, err
	}
	if len(change.Clusters) > 0 && len(change.Works)+len(change.ReplicaSets) > 0 {
		return &source.Fleet{}, change, nil
	}
	switch hub, err = in.readHub(ctx, source.Scope{Cluster: in.cluster}); {
	case errors.Is(err, source.ErrEmpty):
		return nil, nil, err
	case err != nil:
		return nil, nil, fmt.Errorf("%w (to work without a hub, pass ManagedClusters and works with -f)", err)
	}
	return hub, change, nil
}
