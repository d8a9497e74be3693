package render

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// maxWorkValues bounds the memory of a render, since each may take a megabyte.
const maxWorkValues = 64

// value is a ConfigMap or Secret that a set declares.
type value struct {
	name     string
	key      manifest.Key
	optional bool
}

func (v value) secret() bool { return v.key.Is("secrets") }

func compileValues(stated any) ([]value, error) {
	specs, err := document.Strict[[]v1alpha1.Value](stated)
	switch {
	case err != nil:
		return nil, fmt.Errorf("spec.values: %w", err)
	case len(specs) > v1alpha1.MaxValues:
		return nil, fmt.Errorf("%d values pass the limit of %d for a set", len(specs), v1alpha1.MaxValues)
	case len(specs) == 0:
		return nil, nil
	}
	var values []value
	valueName := regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9_]{0,62}$`)
	for i, spec := range specs {
		if !valueName.MatchString(spec.Name) {
			return nil, fmt.Errorf("value %d needs a name of at most 63 letters, digits, _ and -, that starts with a letter", i+1)
		}
		switch {
		case slices.ContainsFunc(values, func(v value) bool { return v.name == spec.Name }):
			err = errors.New("another value has that name")
		case (spec.ConfigMap == nil) == (spec.Secret == nil):
			err = errors.New("exactly one of configMap and secret is required")
		default:
			err = checkReference(*cmp.Or(spec.ConfigMap, spec.Secret))
		}
		if err != nil {
			return nil, fmt.Errorf("value %s: %w", spec.Name, err)
		}
		object, resource := spec.ConfigMap, "configmaps"
		if object == nil {
			object, resource = spec.Secret, "secrets"
		}
		values = append(values, value{spec.Name, manifest.Key{Resource: resource, Namespace: object.Namespace, Name: object.Name}, spec.Optional})
	}
	return values, nil
}

func checkReference(object v1alpha1.ObjectReference) error {
	if len(validation.IsDNS1123Label(object.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(object.Name)) > 0 {
		return fmt.Errorf("namespace %.100q and name %.300q must both be valid names", object.Namespace, object.Name)
	}
	return nil
}

// noteReads records what the rule's expressions read, and reports whether that includes a Secret.
func (r *rule) noteReads(reads template.Reads, declared []value) (secret bool) {
	r.readsVersion = r.readsVersion || reads.Version
	for _, v := range declared {
		if !reads.Value(v.name) {
			continue
		}
		secret = secret || v.secret()
		if !slices.Contains(r.values, v) {
			r.values = append(r.values, v)
		}
	}
	return secret
}

// bindValues gives each step the values that it reads.
func bindValues(steps []*step, fetched Fetched) error {
	if err := fetched.needs(steps); err != nil {
		return err
	}
	for _, step := range steps {
		for _, v := range step.values {
			found := fetched.Values[v.key]
			if found.Err != nil || found.Missing && !v.optional {
				return step.fail(": %w", &ValueError{Name: v.name, Key: v.key, Err: found.Err})
			}
			if step.bound == nil {
				step.bound = map[string]template.Value{}
			}
			step.bound[v.name] = template.Value{Data: found.Data, Secret: v.secret(), Unknown: found.Unknown}
		}
	}
	return nil
}

// checkFeedback refuses a rule that patches an object which it reads, since each write could cause the next.
func (s *step) checkFeedback(object *candidate) error {
	for _, v := range s.values {
		if v.key == object.Key && len(s.patches) > 0 {
			return s.fail(": it patches %s, which it reads as the value %s; use object to read what is patched", object.Key, v.name)
		}
	}
	return nil
}

// markSensitive tells the later stages, and whoever reads the live object, to keep its content from the hub.
func (c *candidate) markSensitive() error {
	fields, err := document.DecodeObject(c.JSON)
	if err != nil {
		return err
	}
	document.Ensure(fields, "metadata", "annotations")[v1alpha1.SensitiveKey] = "true"
	return c.store(fields)
}
