package chart

import (
	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// lookups answers a chart's own calls of lookup, and notes what they were for.
type lookups struct {
	history            *history
	release, namespace string
	// asked is empty if the chart never called lookup.
	asked map[engine.Lookup]bool
	// secrets are those that the chart was shown.
	secrets map[identity]bool
	// hid says that one read as absent, so that the chart would generate it anew.
	hid bool
}

func isForSecrets(lookup engine.Lookup) bool {
	return lookup.APIVersion == "v1" && lookup.Kind == "Secret"
}

// read answers from the cluster.
func (l *lookups) read(lookup engine.Lookup) (fields, error) {
	l.asked[lookup] = true
	found, err := l.history.cluster.read(lookup)
	if err != nil || !isForSecrets(lookup) {
		return found, err
	}
	if lookup.Name != "" && l.isDue(found) {
		l.hid = true
		return nil, nil
	}
	for _, secret := range itemsOf(lookup, found) {
		l.secrets[identity{kind: "Secret", namespace: secret.text("metadata", "namespace"), name: secret.name()}] = true
		// A chart that copies or hashes all of a Secret's keys must not find one that the agent added.
		delete(secret.table("data"), v1alpha1.DroppedStringsKey)
	}
	return found, nil
}

// isDue reports whether a Secret is one that this release generated, and is to generate again.
func (l *lookups) isDue(secret fields) bool {
	if secret.annotation(v1alpha1.GeneratedKeysKey) == "" || !l.history.isDue(past{live: secret}) {
		return false
	}
	if secret.isHook() {
		// A hook doesn't name its release.
		return l.history.previous()[secret.identity()] != nil
	}
	return secret.annotation(manifest.HelmReleaseKey) == l.release && secret.annotation(releaseNamespaceKey) == l.namespace
}

// repeat answers only what was asked before. A name made of scrambled text isn't worth a request.
func (l *lookups) repeat(lookup engine.Lookup) (fields, error) {
	if !l.asked[lookup] {
		return nil, nil
	}
	return l.read(lookup)
}

// repeatScrambled is repeat with other data in each Secret.
func (l *lookups) repeatScrambled(lookup engine.Lookup) (fields, error) {
	found, err := l.repeat(lookup)
	if !isForSecrets(lookup) {
		return found, err
	}
	const lastAppliedKey = "kubectl.kubernetes.io/last-applied-configuration"
	for _, secret := range itemsOf(lookup, found) {
		for key, value := range secret.secretData() {
			secret.set(encode(scramble(value)), "data", key)
		}
		if applied := secret.annotation(lastAppliedKey); applied != "" {
			secret.set(scramble(applied), "metadata", "annotations", lastAppliedKey)
		}
	}
	return found, err
}

// scramble changes every byte of a text that has any, and its length. The result is plain text to YAML.
func scramble(text string) string {
	if text == "" {
		return ""
	}
	scrambled := []byte(text + "x")
	for i := range len(text) {
		if scrambled[i] = 'x'; text[i] == 'x' || text[i] == 'X' {
			scrambled[i] = 'z'
		}
	}
	return string(scrambled)
}
