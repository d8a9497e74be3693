package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/engine/oci"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// packOptions runs `kubectl bespoke pack`.
type packOptions struct {
	*session
	releaseFlags
	rollout rolloutFlags
	work    workFlags
	extras  extraFlags
	// crds are files whose CRDs the clusters have.
	crds       []string
	push       string
	pullSecret *v1alpha1.ObjectReference
	skipRender bool
}

func (o *packOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "pack NAME [CHART] [-f FILE|DIR|-] [-k DIR]", Short: "Make a work or a ManifestWorkReplicaSet from manifests or a chart", Args: cobra.MinimumNArgs(1),
		Long: "Make a work, or a ManifestWorkReplicaSet, from manifests, a chart or both. --namespace is the release's, and goes to the manifests " +
			"that lack one. The result holds Secrets and values as they are.",
		Example: "  kubectl bespoke pack shop ./chart -n shop --values prod.yaml \\\n    --placement fleet | kubectl apply -f -\n" +
			"  kubectl bespoke pack shop -f app -n shop --create-namespace \\\n    --selector env=prod --canary ring=0 --soak 10m\n" +
			"  kubectl bespoke pack shop -k overlays/prod --cluster edge-7 \\\n    --push oci://registry.example.com/shop",
		RunE: func(command *cobra.Command, args []string) error {
			more, err := o.takeChart(args[1:], len(o.files) > 0)
			if err != nil {
				return err
			}
			o.files = append(o.files, more...)
			if err := o.checkFlags(command, args[0]); err != nil {
				return err
			}
			return o.run(command.Context(), args[0])
		},
	}
	o.addFiles(command, false)
	o.addTo(command)
	o.addChartFlags(command)
	o.addCluster(command, "Put the work in this cluster's namespace")
	o.addValidate(command)
	o.rollout.addTo(command)
	o.work.addTo(command)
	o.extras.addTo(command)
	flags := command.Flags()
	flags.StringArrayVar(&o.crds, "crd", nil, "A file or folder with CRDs to check custom resources against, which aren't packed; repeatable")
	flags.StringVar(&o.push, "push", "", "Upload the chart or, without one, the manifests to oci://REGISTRY/REPOSITORY[:TAG], and refer to them by digest")
	flags.BoolVar(&o.skipRender, "skip-render", false, "Don't try the chart, which may need values or objects that only a cluster has")
	flags.Func("pull-secret", "The Secret on each cluster, as `NAMESPACE/NAME`, with the registry's credentials or CA", func(text string) error {
		namespace, name, _ := strings.Cut(text, "/")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return errors.New("it must be NAMESPACE/NAME")
		}
		o.pullSecret = &v1alpha1.ObjectReference{Namespace: namespace, Name: name}
		return nil
	})
	return command
}

func (o *packOptions) checkFlags(command *cobra.Command, name string) error {
	switch faults := validation.IsDNS1123Subdomain(name); {
	case strings.HasPrefix(name, ociScheme) || len(faults) > 0 && source.IsChart(name):
		return fmt.Errorf("the work's name comes first: pack NAME %s", name)
	case len(faults) > 0:
		return fmt.Errorf("the name %q: %s", name, faults[0])
	case o.chart == "" && !o.hasFiles() && len(o.extras.overrides) == 0:
		return errors.New("there is nothing to pack; give manifests with -f or -k, or a chart with --chart")
	case o.extras.createNamespace && *o.flags.Namespace == "":
		return errors.New("--create-namespace needs --namespace")
	case o.extras.createNamespace && len(validation.IsDNS1123Label(*o.flags.Namespace)) > 0:
		return fmt.Errorf("the namespace %q: %s", *o.flags.Namespace, validation.IsDNS1123Label(*o.flags.Namespace)[0])
	case o.work.force && !o.work.serverSide:
		return errors.New("--force-conflicts needs --server-side")
	case command.Flags().Changed("push") && !strings.HasPrefix(o.push, ociScheme):
		return errors.New("--push must be oci://REGISTRY/REPOSITORY")
	case o.push != "" && o.isRemote() && !o.hasFiles():
		return errors.New("the chart is in a registry already; leave out --push")
	case o.pullSecret != nil && o.push == "" && !o.isRemote():
		return errors.New("--pull-secret is for an oci:// chart or --push; for the images of pods, a rule has imagePullSecrets")
	}
	return cmp.Or(o.check(command, *o.flags.Namespace), o.rollout.complete(command, name))
}

// readManifests returns what -f, -k, --overrides and --depends-on give.
func (o *packOptions) readManifests(name string, kinds *preview.Kinds) ([]workv1.Manifest, error) {
	documents, err := o.readDocuments()
	if errors.Is(err, source.ErrNoKind) && o.chart != "" {
		return nil, fmt.Errorf("%w; here -f takes manifests, and --values the chart's values", err)
	}
	if err != nil {
		return nil, err
	}
	sets, err := o.readOverrides()
	if err != nil {
		return nil, err
	}
	if documents, err = o.extras.withDependencies(append(documents, sets...), name); err != nil {
		return nil, err
	}
	return o.normalize(documents, kinds)
}

func (o *packOptions) run(ctx context.Context, name string) error {
	trial, err := o.newTrial()
	if err != nil {
		return err
	}
	p := &packing{name: name}
	if p.manifests, err = o.readManifests(name, trial.Kinds); err != nil {
		return err
	}
	if o.chart != "" {
		if p.release, p.chartMetadata, err = o.readRelease(ctx); err != nil {
			return err
		}
	}
	found, err := o.examine(ctx, p, trial)
	if err != nil {
		return err
	}
	spec, notes, err := o.work.options(found)
	if err != nil {
		return err
	}
	if o.push != "" {
		if err := o.upload(ctx, p); err != nil {
			return err
		}
	}
	if spec.Workload.Manifests, err = o.fit(p); err != nil {
		return err
	}
	o.printNotes(slices.Concat(notes, o.rollout.notes(name), o.rollout.nullNotes(spec.Workload.Manifests))...)
	return o.emitWork(name, spec)
}

// packing is what goes into a work.
type packing struct {
	name      string
	manifests []workv1.Manifest
	// release has no Helm if there is no chart.
	release       v1alpha1.BundleSpec
	chartMetadata []byte
}

// all puts the chart last, since the manifests may have its Namespace.
func (p *packing) all() []workv1.Manifest {
	if p.release.Helm == nil {
		return p.manifests
	}
	return append(slices.Clip(p.manifests), bundleOf(p.name, p.release))
}

// bundleName is the name for a Bundle of the manifests. The chart's Bundle has the work's.
func (p *packing) bundleName(suffix string) string {
	if p.release.Helm == nil {
		return p.name
	}
	return p.name + suffix
}

// upload moves a chart of this machine, or else the manifests, to the registry.
func (o *packOptions) upload(ctx context.Context, p *packing) error {
	push := func(artifact oci.Artifact) (*v1alpha1.OCISource, error) {
		image, err := o.registries.Push(ctx, strings.TrimPrefix(o.push, ociScheme), artifact)
		return &v1alpha1.OCISource{Image: image, PullSecret: o.pullSecret}, err
	}
	if p.release.Helm != nil && p.release.OCI == nil {
		pushed, err := push(oci.ChartArtifact(p.release.Helm.Archive, p.chartMetadata))
		p.release.OCI, p.release.Helm.Archive = pushed, nil
		return err
	}
	// More people can read a registry than a work, and an artifact may not hold Bespoke's own kinds.
	secrets := 0
	staying, moving := partition(p.manifests, func(fields document.Fields) bool {
		secret := hasSecret(fields)
		if secret {
			secrets++
		}
		return secret || isOwnKind(fields)
	})
	if len(moving) == 0 {
		return errors.New("there is nothing to push: Secrets, sets, policies and Bundles stay in the work")
	}
	var text bytes.Buffer
	for _, manifest := range moving {
		fmt.Fprintf(&text, "---\n%s\n", manifest.Raw)
	}
	artifact, err := oci.ManifestsArtifact(text.Bytes())
	if err != nil {
		return err
	}
	pushed, err := push(artifact)
	if err != nil {
		return err
	}
	if secrets > 0 {
		o.printNotes(fmt.Sprintf("Secrets aren't pushed; the work itself holds %d", secrets))
	}
	p.manifests = append([]workv1.Manifest{bundleOf(p.bundleName("-manifests"), v1alpha1.BundleSpec{OCI: pushed})}, staying...)
	return nil
}

// fit returns the work's manifests in a form that the hub admits.
func (o *packOptions) fit(p *packing) ([]workv1.Manifest, error) {
	name := p.bundleName("-manifests")
	if o.push != "" {
		name = p.name + "-inline"
	}
	manifests, err := compress(name, p.all())
	switch size := sizeOf(manifests); {
	case err != nil:
		return nil, err
	case size > hubLimit && o.push != "":
		return nil, fmt.Errorf("what --push leaves in the work takes %d bytes even when gzipped, and the hub's limit is %d: split it into several works", size, hubLimit)
	case size > hubLimit:
		return nil, fmt.Errorf("the work takes %d bytes even when gzipped, and the hub's limit is %d: add --push oci://REGISTRY/REPOSITORY, or split it into several works", size, hubLimit)
	case size > plainLimit:
		o.printNotes("this is too large for a client-side apply; use kubectl apply --server-side")
	}
	return manifests, nil
}

func (o *packOptions) emitWork(name string, spec workv1.ManifestWorkSpec) error {
	if len(o.rollout.placements) == 0 {
		return o.emit(document.Fields{"apiVersion": workv1.GroupName + "/v1", "kind": "ManifestWork", "metadata": metadataOf(o.cluster, name, o.work.labels), "spec": spec})
	}
	set := document.Fields{
		"apiVersion": workv1.GroupName + "/v1alpha1", "kind": "ManifestWorkReplicaSet", "metadata": metadataOf(o.rollout.hubNamespace, name, o.work.labels),
		"spec": document.Fields{"placementRefs": o.rollout.placementRefs(), "manifestWorkTemplate": spec},
	}
	switch {
	case !o.rollout.writesPlacement():
		return o.emit(set)
	case o.output == "json":
		return o.emit(document.Fields{"apiVersion": "v1", "kind": "List", "items": []document.Fields{o.rollout.placement(), set}})
	}
	if err := o.emit(o.rollout.placement()); err != nil {
		return err
	}
	fmt.Fprintln(o.Out, "---")
	return o.emit(set)
}

func metadataOf(namespace, name string, labels map[string]string) document.Fields {
	metadata := document.Fields{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	if len(labels) > 0 {
		metadata["labels"] = labels
	}
	return metadata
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
		if secret := o.pullSecret; secret != nil && id == "Secret/"+secret.Namespace+"/"+secret.Name {
			o.printNotes("nothing of a work is applied before its pull succeeds, so a cluster that lacks the pull secret can't get it from this work; deliver it in another")
		}
		if o.rollout.inSteps() {
			dropGeneratedNulls(d.Fields)
		}
		var manifest workv1.Manifest
		if manifest.Raw, err = document.Encode(d.Fields); err != nil {
			return nil, d.Errorf("%w", err)
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}
