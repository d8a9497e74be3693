package plugin

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	// hubLimit is what OCM admits of a work's manifests.
	hubLimit = 512_000
	// plainLimit leaves room below 256 KiB for the copy that kubectl apply keeps in an annotation.
	plainLimit = 240_000
)

// packOptions runs `kubectl bespoke pack`.
type packOptions struct {
	*session
	placements []string
}

func (o *packOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "pack NAME -f FILE|DIR|-", Short: "Make a work, or a ManifestWorkReplicaSet, from plain manifests", Args: cobra.MinimumNArgs(1),
		Long:    "Make a work, or a ManifestWorkReplicaSet, from plain manifests. --namespace goes to the manifests that lack one. The result holds Secrets as they are.",
		Example: "  helm template shop ./chart | kubectl bespoke pack shop -n shop -f - --placement fleet | kubectl apply -f -",
		RunE: func(command *cobra.Command, args []string) error {
			return o.run(command.Context(), args[0], args[1:])
		},
	}
	o.addFiles(command, true)
	o.addCluster(command, "Put the work in this cluster's namespace")
	command.Flags().StringArrayVar(&o.placements, "placement", nil, "Make a ManifestWorkReplicaSet that rolls out to this placement, one cluster at a time; repeatable")
	command.MarkFlagsMutuallyExclusive("cluster", "placement")
	return command
}

func (o *packOptions) run(ctx context.Context, name string, more []string) error {
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		return fmt.Errorf("the name %q: %s", name, faults[0])
	}
	documents, err := source.Read(append(o.files, more...), o.stdin)
	if err != nil {
		return err
	}
	kinds := &preview.Kinds{}
	manifests, err := o.normalize(documents, kinds)
	if err != nil {
		return err
	}
	if manifests, err = o.fit(name, manifests); err != nil {
		return err
	}
	work := &workv1.ManifestWork{}
	work.Name, work.Spec.Workload.Manifests = name, manifests
	if _, err := preview.Render(ctx, render.Input{Work: work, Kinds: kinds, Skip: func(render.RuleID) bool { return true }}); err != nil {
		return err
	}

	metadata := document.Fields{"name": name}
	if o.cluster != "" {
		metadata["namespace"] = o.cluster
	}
	if len(o.placements) == 0 {
		return o.emit(document.Fields{"apiVersion": workv1.GroupName + "/v1", "kind": "ManifestWork", "metadata": metadata, "spec": work.Spec})
	}
	var refs []document.Fields
	for _, placement := range o.placements {
		refs = append(refs, document.Fields{"name": placement, "rolloutStrategy": document.Fields{"type": "Progressive", "progressive": document.Fields{"maxConcurrency": 1}}})
	}
	return o.emit(document.Fields{
		"apiVersion": workv1.GroupName + "/v1alpha1", "kind": "ManifestWorkReplicaSet", "metadata": metadata,
		"spec": document.Fields{"placementRefs": refs, "manifestWorkTemplate": work.Spec},
	})
}

// normalize fills in namespaces, and drops the repeats that the hub would refuse.
func (o *packOptions) normalize(documents []source.Document, kinds *preview.Kinds) (manifests []workv1.Manifest, err error) {
	for _, d := range documents {
		kinds.Define(d.Fields)
	}
	first := map[string]source.Document{}
	for _, d := range documents {
		namespace := document.Text(d.Fields, "metadata", "namespace")
		if _, namespaced, known := kinds.Resolve(d.Kind); namespace == "" && d.Kind.Group != v1alpha1.GroupName && (namespaced || !known) {
			// An object of an unknown kind gets the namespace too: the agent ignores it if the kind is cluster-scoped.
			namespace = *o.flags.Namespace
			if namespace != "" {
				document.Ensure(d.Fields, "metadata")["namespace"] = namespace
			} else if known {
				return nil, d.Errorf("metadata.namespace is missing; --namespace fills it in")
			}
		}
		id := strings.Join([]string{d.Kind.GroupKind().String(), namespace, document.Text(d.Fields, "metadata", "name")}, "/")
		if earlier, repeated := first[id]; repeated {
			if document.ManifestDigest(earlier.Fields) != document.ManifestDigest(d.Fields) {
				return nil, d.Errorf("it is the same object as in %s, with other content", earlier.Place)
			}
			continue
		}
		first[id] = d
		var manifest workv1.Manifest
		if manifest.Raw, err = document.Encode(d.Fields); err != nil {
			return nil, d.Errorf("%w", err)
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

// fit moves the manifests into a gzipped Bundle if they are too large for a plain work.
func (o *packOptions) fit(name string, manifests []workv1.Manifest) ([]workv1.Manifest, error) {
	var text, zipped bytes.Buffer
	for _, manifest := range manifests {
		fmt.Fprintf(&text, "%s\n", manifest.Raw)
	}
	if text.Len() <= plainLimit {
		return manifests, nil
	}
	writer, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression) // the level is valid
	_, err := text.WriteTo(writer)
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	var bundle workv1.Manifest
	bundle.Raw, err = json.Marshal(document.Fields{
		"apiVersion": v1alpha1.GroupName + "/v1alpha1", "kind": "Bundle", "metadata": document.Fields{"name": name}, "spec": document.Fields{"gzip": zipped.Bytes()},
	})
	if len(bundle.Raw) > hubLimit {
		return nil, fmt.Errorf("the manifests take %d bytes even when gzipped, and the hub's limit is %d: split them into several works", len(bundle.Raw), hubLimit)
	}
	if len(bundle.Raw) > plainLimit {
		fmt.Fprintln(o.ErrOut, "note: this is too large for a client-side apply; use kubectl apply --server-side")
	}
	return []workv1.Manifest{bundle}, err
}
