package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/image"
	"github.com/bespoke-agent/bespoke/internal/render/patch"
	"github.com/bespoke-agent/bespoke/internal/render/pool"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// rule is a compiled override rule. In an invalid set, only name, clusters and targets can be relied on.
type rule struct {
	name     string
	clusters clusterSelector
	targets  []target

	patches     []*patch.Patch
	images      image.Rules
	imagePaths  image.Paths
	pullSecrets image.PullSecrets
	helmValues  []*template.Tree
	omit        *bool
	// pools is nil if the rule says nothing about them, and empty if it undoes a split.
	pools []v1alpha1.NodePool

	// values are those of the set that the rule's expressions read.
	values       []value
	readsVersion bool
	// secretInObjects and secretInValues say that a Secret is read for the selected objects, and for helmValues.
	secretInObjects, secretInValues bool
}

// unreadableRule stands for rules of which nothing can be read.
func unreadableRule() *rule { return &rule{targets: []target{{partial: true}}} }

// compileSelectors reads what a rule selects. With an error, the rule selects all that it could have meant.
func compileSelectors(fields document.Fields) (*rule, error) {
	clusters, clustersErr := compileClusterSelector(fields)
	targets, targetsErr := compileTargets(fields)
	unknownErr := checkFields(fields, "", "name", "placements", "clusterSets", "clusterSelector", "clusters",
		"resources", "patches", "images", "imagePaths", "imagePullSecrets", "helmValues", "omit", "nodePools")
	if unknownErr != nil && fields["resources"] == nil {
		targets = unreadableRule().targets
	}
	return &rule{name: document.Text(fields, "name"), clusters: clusters, targets: targets},
		cmp.Or(unknownErr, clustersErr, targetsErr)
}

// compileActions reads what a rule does.
func (r *rule) compileActions(ctx context.Context, fields document.Fields, values []value, compiler *setCompiler) error {
	if err := checkLengths(fields); err != nil {
		return fmt.Errorf("rule %s: %w", r.name, err)
	}
	for i, spec := range document.Objects(fields, "patches") {
		if _, isText := spec["patch"].(string); !isText && spec["patch"] != nil {
			return fmt.Errorf(`rule %s, patch %d: patch must be text, so write "patch: |"; when the hub updates a work `+
				"it drops every null from a structured field, which would silently cancel a deletion", r.name, i+1)
		}
	}
	if _, isText := fields["helmValues"].(string); !isText && fields["helmValues"] != nil {
		return fmt.Errorf(`rule %s: helmValues must be text, so write "helmValues: |"; when the hub updates a work `+
			"it drops every null from a structured field, which would silently bring a default back", r.name)
	}
	if err := checkQuantities(fields); err != nil {
		return fmt.Errorf("rule %s: %w", r.name, err)
	}
	spec, err := document.Strict[v1alpha1.Rule](fields)
	if err == nil {
		err = cmp.Or(pool.Validate(spec.NodePools), r.checkPoolTargets(spec.NodePools))
	}
	if err != nil {
		return fmt.Errorf("rule %s: %w", r.name, err)
	}
	r.omit, r.pools = spec.Omit, spec.NodePools
	compiler.templates.TakeReads() // an invalid rule may have left some
	if err := r.compileEdits(ctx, spec, compiler); err != nil {
		return err
	}
	r.secretInObjects = r.noteReads(compiler.templates.TakeReads(), values)
	if r.secretInObjects && slices.ContainsFunc(r.targets, func(t target) bool { return !t.key().Is("secrets") }) {
		return fmt.Errorf("rule %s: it reads a value from a Secret, so it may select only secrets, or read that value only in helmValues", r.name)
	}
	if err := r.compileHelmValues(spec.HelmValues, compiler); err != nil {
		return fmt.Errorf("rule %s, helmValues: %w", r.name, err)
	}
	r.secretInValues = r.noteReads(compiler.templates.TakeReads(), values)
	return nil
}

// compileEdits reads what a rule does to the content of the objects that it selects.
func (r *rule) compileEdits(ctx context.Context, spec v1alpha1.Rule, compiler *setCompiler) error {
	for i, text := range spec.Patches {
		if err := stopped(ctx); err != nil {
			return err
		}
		compiled, err := patch.Compile(text, &compiler.parser, &compiler.templates)
		if err != nil {
			return r.explain(fmt.Errorf("rule %s, patch %d: %w", r.name, i+1, err))
		}
		r.patches = append(r.patches, compiled)
	}
	var errs [3]error
	r.images, errs[0] = image.Compile(spec.Images, &compiler.templates)
	r.imagePaths, errs[1] = image.CompilePaths(spec.ImagePaths)
	r.pullSecrets, errs[2] = image.CompilePullSecrets(spec.ImagePullSecrets, &compiler.templates)
	if err := cmp.Or(errs[:]...); err != nil {
		return document.Disclose(fmt.Errorf("rule %s, %w", r.name, err))
	}
	if len(r.imagePaths) > 0 && len(r.images) == 0 {
		return fmt.Errorf("rule %s: imagePaths needs images in the same rule", r.name)
	}
	return nil
}

func (r *rule) checkPoolTargets(pools []v1alpha1.NodePool) error {
	for _, target := range r.targets {
		if key := target.key(); len(pools) > 0 && !key.Is("deployments.apps") && !key.Is("statefulsets.apps") {
			return fmt.Errorf("nodePools work on deployments.apps and statefulsets.apps, not on %s", key)
		}
	}
	return nil
}

// checkLengths holds a carried set to the limits that the CRD puts on a set on the hub.
func checkLengths(rule document.Fields) error {
	for _, list := range []struct {
		field string
		limit int
	}{{"resources", 1000}, {"patches", 256}, {"images", 256}, {"imagePaths", 32}, {"imagePullSecrets", 32}, {"nodePools", 32}} {
		if items, _ := rule[list.field].([]any); len(items) > list.limit {
			return fmt.Errorf("%d %s pass the limit of %d for a rule", len(items), list.field, list.limit)
		}
	}
	return nil
}

// checkQuantities runs before the pools are decoded, because decoding 1e-999999999 takes minutes.
func checkQuantities(rule document.Fields) error {
	const maxQuantityLength = 64
	for _, pool := range document.Objects(rule, "nodePools") {
		for _, path := range [][]string{{"resources", "requests"}, {"resources", "limits"}, {"storage"}} {
			for name, value := range document.Object(pool, path...) {
				text := strings.ToLower(strings.TrimSpace(fmt.Sprint(value)))
				_, exponent, _ := strings.Cut(text, "e")
				_, err := strconv.ParseInt(exponent, 10, 8)
				if name != "storageClassName" && (errors.Is(err, strconv.ErrRange) || len(text) > maxQuantityLength) {
					return errors.New("a node pool has a quantity whose length or exponent is out of range")
				}
			}
		}
	}
	return nil
}

// explain adds the libraries' details to an error, unless the rule's text may hold a Secret's values.
// The match is loose, so that a misspelled "Secret" is covered too.
func (r *rule) explain(err error) error {
	if slices.ContainsFunc(r.targets, func(t target) bool { return strings.Contains(strings.ToLower(t.pattern.Resource), "secret") }) {
		return err
	}
	return document.Disclose(err)
}

func (r *rule) selects(object *candidate) bool {
	return slices.ContainsFunc(r.targets, func(t target) bool { return t.selects(object) })
}

// names reports whether the rule selects the object without a wildcard.
func (r *rule) names(object *candidate) bool {
	return slices.ContainsFunc(r.targets, func(t target) bool { return t.exact() && t.selects(object) })
}

func (r *rule) couldSelect(object *candidate) bool {
	return slices.ContainsFunc(r.targets, func(t target) bool { return t.couldSelect(object) })
}
