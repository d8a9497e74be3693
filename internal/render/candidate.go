package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// candidate is an object on its way through the stages of rendering.
type candidate struct {
	Object
	// guessed marks a kind that nothing resolves. Until the end, Key.Resource is then the usual plural,
	// so that a rule can omit a custom resource on the very clusters that lack its CRD.
	guessed    bool
	namespaced bool
	// winner is the manifest that stands in for this one, if another does.
	winner *candidate
	// omittedBy and splitBy are the rules that decided so.
	omittedBy, splitBy *step
	// yields are the objects that the candidate has become: none, itself, or its pools.
	yields  []*candidate
	origins *origin
	// statedNamespace is the manifest's, which the key loses if the kind is cluster-scoped.
	statedNamespace string
	// orderErr says why the object's wave can't be read.
	orderErr error
	// helmValues are what rules give to a Bundle's chart.
	helmValues []ValuesLayer
}

func invalidCandidate(at location, data []byte, err error) *candidate {
	return &candidate{Object: Object{
		Ordinal: at.ordinal, Bundled: at.bundled(), Reference: at.reference,
		JSON: data, Digest: document.Digest(string(data)), Err: err, sharesJSON: at.depth == 0,
	}, guessed: true}
}

func newCandidate(at location, fields document.Fields, data []byte) *candidate {
	object := &candidate{Object: Object{
		Ordinal: at.ordinal, Bundled: at.bundled(), Reference: at.reference,
		Key: keyOf(fields), Kind: kindOf(fields), JSON: data, Digest: document.ManifestDigest(fields), Keep: keepOf(fields),
		Marks: at.marks, Sensitive: at.marks != nil && len(at.marks.Sensitive) > 0, Rules: slices.Clip(at.rules), sharesJSON: at.depth == 0,
	}}
	object.RandomChecksum = at.marks != nil && slices.ContainsFunc(at.marks.Random, func(pointer string) bool {
		return strings.HasPrefix(pointer, "/spec/template/metadata/annotations/")
	})
	object.statedNamespace = object.Key.Namespace
	object.readOrder(fields)
	switch {
	case object.Kind.Kind == "" || object.Kind.Version == "":
		object.Err = errors.New("the manifest needs an apiVersion and a kind")
	case object.Key.Name == "":
		object.Err = errors.New("the manifest needs a metadata.name that is a string")
	}
	if object.Err != nil && at.marks != nil {
		object.Err = fmt.Errorf("%.300s: %w", at.marks.Template, object.Err)
	}
	return object
}

func kindOf(fields document.Fields) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(document.Text(fields, "apiVersion"), document.Text(fields, "kind"))
}

func keepOf(fields document.Fields) manifest.Keep {
	return manifest.KeepOf(metadataTexts(fields, "labels"), metadataTexts(fields, "annotations"))
}

// metadataTexts also takes a value that isn't a string, such as an unquoted true, which the server will refuse.
func metadataTexts(fields document.Fields, field string) map[string]string {
	texts := map[string]string{}
	for name, value := range document.Object(fields, "metadata", field) {
		if value != nil {
			texts[name] = fmt.Sprint(value)
		}
	}
	return texts
}

// keyOf returns all of a key but its resource.
func keyOf(fields document.Fields) manifest.Key {
	return manifest.Key{
		Group:     kindOf(fields).Group,
		Namespace: document.Text(fields, "metadata", "namespace"),
		Name:      document.Text(fields, "metadata", "name"),
	}
}

func resourceMeta(ordinal int, kind schema.GroupVersionKind, key manifest.Key) workv1.ManifestResourceMeta {
	return workv1.ManifestResourceMeta{
		Ordinal: int32(ordinal), Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
		Resource: key.Resource, Namespace: key.Namespace, Name: key.Name,
	}
}

// keyIncomplete reports whether a part of the key is missing or guessed.
func (c *candidate) keyIncomplete() bool { return c.guessed || c.Err != nil }

// resolve completes the key.
func (c *candidate) resolve(kinds Kinds) error {
	resource, namespaced, found := kinds.Resolve(c.Kind)
	if !found {
		plural, _ := meta.UnsafeGuessKindToResource(c.Kind)
		resource = plural.Resource
	}
	c.Key.Resource, c.namespaced, c.guessed = resource, namespaced, !found
	needlessNamespace := c.clusterScoped() && c.Key.Namespace != ""
	if needlessNamespace {
		c.Key.Namespace = ""
	}
	c.checkNames()
	if namespaced && c.Key.Namespace == "" && c.Err == nil {
		c.Err = fmt.Errorf("%s has no namespace; a %s needs metadata.namespace, which is never defaulted", c.Key, c.Kind.Kind)
	}
	if !needlessNamespace || c.Key.Resource == "" {
		return nil
	}
	fields, err := document.DecodeObject(c.JSON)
	if err != nil {
		return err
	}
	return c.store(fields)
}

// store makes fields the object's content.
func (c *candidate) store(fields document.Fields) (err error) {
	if c.clusterScoped() {
		delete(document.Object(fields, "metadata"), "namespace")
	}
	c.Kind, c.Digest, c.Keep = kindOf(fields), document.ManifestDigest(fields), keepOf(fields)
	c.readOrder(fields)
	c.sharesJSON = false
	c.JSON, err = document.Encode(fields)
	return err
}

func (c *candidate) clusterScoped() bool { return !c.namespaced && !c.guessed }

// checkIdentity refuses a change to what makes an object this object, or ties it to an owner.
func (c *candidate) checkIdentity(before, after document.Fields) error {
	owners := func(fields document.Fields) string {
		value := document.At(fields, "metadata", "ownerReferences")
		if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
			return ""
		}
		return document.Digest(value)
	}
	var changed string
	switch kind, key := kindOf(after), keyOf(after); {
	case kind.Group != c.Kind.Group || kind.Version == "":
		changed = "group in /apiVersion"
	case kind.Kind != c.Kind.Kind:
		changed = "/kind"
	case key.Name != c.Key.Name:
		changed = "/metadata/name"
	case key.Namespace != c.Key.Namespace && !c.clusterScoped():
		changed = "/metadata/namespace"
	case owners(before) != owners(after):
		changed = "/metadata/ownerReferences"
	default:
		return nil
	}
	return errors.New("must keep its " + changed + ", which no patch may change or leave out")
}

// identity is equal for the manifests of one object, whether or not their kind is known.
func (c *candidate) identity() manifest.Key {
	return identityOf(c.Kind.GroupKind(), c.Key.Namespace, c.Key.Name)
}

// identityOf ignores the kind's case, as REST mappers do.
func identityOf(kind schema.GroupKind, namespace, name string) manifest.Key {
	return manifest.Key{Group: kind.Group, Resource: strings.ToLower(kind.Kind), Namespace: namespace, Name: name}
}

// finish completes the object for the later stages. Patches may have changed its version, or the CRD
// that serves it, so its kind is looked up once more.
func (c *candidate) finish(kinds Kinds) {
	c.checkNames()
	resource, namespaced, found := kinds.Resolve(c.Kind)
	if !found || resource != c.Key.Resource || namespaced != (c.Key.Namespace != "") && c.Err == nil {
		c.Key.Resource, c.Source.Resource = "", ""
		if c.Err == nil {
			c.Err = &UnknownKindError{Kind: c.Kind}
		}
	}
	if c.Pool == "" {
		c.Source = c.Key
	}
	c.Origins = c.origins.flatten()
}
