package chart

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"sort"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// parser turns a release's files into objects.
type parser struct {
	release, namespace string
	// converted has the JSON of each YAML document so far, since the renders of one run have most in common.
	converted map[string][]byte
}

// crds returns the objects in the crds/ of a chart and its subcharts.
func (p *parser) crds(chart *helmchart.Chart) ([]*object, error) {
	var all []*object
	seen := map[identity]bool{}
	for _, crd := range chart.CRDObjects() {
		documents, err := p.file(crd.Filename, string(crd.File.Data))
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			for _, o := range document.objects {
				if !seen[o.identity()] {
					seen[o.identity()] = true
					all = append(all, o)
				}
			}
		}
	}
	return all, nil
}

// manifests returns the objects in rendered templates, in the order in which Helm installs them and with the hooks
// last. Helm's SortManifests would parse every document a second time, and drop the hooks that it doesn't know.
func (p *parser) manifests(files map[string]string) ([]*object, error) {
	var documents []document
	for _, name := range sortedKeys(files) {
		if strings.HasSuffix(name, "NOTES.txt") || strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		more, err := p.file(name, files[name])
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
	slices.SortStableFunc(documents, func(a, b document) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.kind, b.kind))
	})
	var all []*object
	for _, document := range documents {
		for _, o := range document.objects {
			if !document.hook {
				o.set("Helm", "metadata", "labels", "app.kubernetes.io/managed-by")
				o.set(p.release, "metadata", "annotations", manifest.HelmReleaseKey)
				o.set(p.namespace, "metadata", "annotations", releaseNamespaceKey)
			}
			all = append(all, o)
		}
	}
	return all, nil
}

// document is one YAML document: an object, or the items of a List.
type document struct {
	kind    string
	hook    bool
	objects []*object
}

func (d document) rank() int {
	rank := slices.Index(releaseutil.InstallOrder, d.kind)
	if rank < 0 {
		rank = len(releaseutil.InstallOrder)
	}
	if d.hook {
		rank += len(releaseutil.InstallOrder) + 1
	}
	return rank
}

func (p *parser) file(name, content string) ([]document, error) {
	texts := releaseutil.SplitManifests(content)
	order := sortedKeys(texts)
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	var documents []document
	for i, key := range order {
		root, err := p.decode(texts[key])
		if err == nil && len(root) == 0 {
			continue
		}
		var objects []*object
		if err == nil {
			objects, err = p.flatten(name, root)
		}
		if err != nil {
			place := fmt.Sprintf("%s, document %d", name, i+1)
			return nil, &placedError{place: place, error: fmt.Errorf("%s: %w", place, err)}
		}
		documents = append(documents, document{kind: root.text("kind"), hook: root.isHook(), objects: objects})
	}
	return documents, nil
}

func (p *parser) decode(text string) (fields, error) {
	converted, known := p.converted[text]
	if !known {
		var err error
		// Helm ends each document with a newline, which a block scalar at its end takes in.
		if converted, err = yaml.YAMLToJSON([]byte(text + "\n")); err != nil {
			return nil, err
		}
		p.converted[text] = converted
	}
	var root map[string]any
	if utiljson.Unmarshal(converted, &root) != nil {
		return nil, errors.New("it is no object")
	}
	return root, nil
}

func (p *parser) flatten(template string, root fields) ([]*object, error) {
	if root.text("apiVersion") == "" || root.text("kind") == "" {
		return nil, errors.New("an object lacks apiVersion or kind")
	}
	listed, hasItems := root["items"]
	items, isList := listed.([]any)
	if !isList && (!hasItems || listed != nil) {
		if root.text("metadata", "namespace") == "" && !root.isCRD() {
			root.set(p.namespace, "metadata", "namespace")
		}
		return []*object{{fields: root, marks: bundle.Marks{Template: template}}}, nil
	}
	var objects []*object
	for _, item := range items {
		item := fields(mapAt(item))
		// The items of a typed list, such as a ConfigMapList, need not repeat the type.
		if item != nil && item.text("apiVersion") == "" && item.text("kind") == "" {
			item["apiVersion"], item["kind"] = root["apiVersion"], strings.TrimSuffix(root.text("kind"), "List")
		}
		more, err := p.flatten(template, item)
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return objects, nil
}
