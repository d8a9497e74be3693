package tier

import (
	"encoding/json"

	"github.com/bespoke-agent/bespoke/manifest"
)

// NamespaceKeys returns the Keys of a claim on an object, which are nil unless it is a Namespace.
func NamespaceKeys(key manifest.Key, object []byte) map[string]string {
	var namespace struct {
		Metadata struct{ Labels, Annotations map[string]string }
	}
	if !key.IsNamespace() || json.Unmarshal(object, &namespace) != nil {
		return nil
	}
	return Keys(namespace.Metadata.Labels, namespace.Metadata.Annotations)
}

// Keys puts labels and annotations in one map, as "labels/NAME" and "annotations/NAME".
func Keys(labels, annotations map[string]string) map[string]string {
	keys := map[string]string{}
	for name, value := range labels {
		keys["labels/"+name] = value
	}
	for name, value := range annotations {
		keys["annotations/"+name] = value
	}
	return keys
}
