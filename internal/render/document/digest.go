package document

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Digest returns 32 hex characters that are equal for trees of equal content. The order of keys,
// fields that are null and the spelling of numbers don't count.
func Digest(value any) string {
	sum := sha256.Sum256(appendCanonical(make([]byte, 0, 1024), value))
	return hex.EncodeToString(sum[:16])
}

// ManifestDigest is Digest without the parts of a manifest that an API server sets.
func ManifestDigest(manifest Fields) string {
	stated := maps.Clone(manifest)
	delete(stated, "status")
	if metadata := maps.Clone(Object(manifest, "metadata")); metadata != nil {
		for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"} {
			delete(metadata, key)
		}
		stated["metadata"] = metadata
	}
	return Digest(stated)
}

// appendCanonical tags each value with its type and each text with its length, so that no two
// different trees are written alike. Spokes record digests, so the format must not change.
func appendCanonical(out []byte, value any) []byte {
	switch value := value.(type) {
	case Fields:
		keys := make([]string, 0, len(value))
		for key, field := range value {
			if field != nil {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		out = append(out, '{')
		for _, key := range keys {
			out = appendCanonical(appendText(out, 'k', key), value[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for _, element := range value {
			out = appendCanonical(out, element)
		}
		return append(out, ']')
	case string:
		return appendText(out, 's', value)
	case json.Number:
		return appendText(out, 'd', canonicalNumber(value))
	case bool:
		return strconv.AppendBool(out, value)
	}
	return append(out, 'n')
}

func appendText(out []byte, tag byte, text string) []byte {
	return append(binary.AppendUvarint(append(out, tag), uint64(len(text))), text...)
}

func canonicalNumber(number json.Number) string {
	if !strings.ContainsAny(string(number), ".eE") {
		return string(number)
	}
	if float, err := number.Float64(); err == nil && !math.IsInf(float, 0) {
		return strconv.FormatFloat(float, 'f', -1, 64)
	}
	return string(number)
}
