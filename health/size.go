package health

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
)

const (
	// DefaultMaxStatusBytes is what etcd's 1.5 MiB leaves beside 500 KiB of manifests, 256 KiB of
	// annotations, and the rest of the work.
	DefaultMaxStatusBytes = 680 << 10
	// statusOverhead is for the status's own field names, and the note that counts the entries left out.
	statusOverhead = 192
	// deletingBytes is kept free for the condition that Deleting adds.
	deletingBytes = 4096

	maxWorkMessage     = 4096
	minWorkMessage     = 128
	maxManifestMessage = 1024
	maxSummary         = 3072
	maxItem            = 1024
	maxItems           = 10

	separator = "; "
	ellipsis  = "…"
)

// Summarize joins as many items as make a readable message, and counts the rest. The result is valid
// UTF-8 of little over 3 KiB at the most.
func Summarize(items []string) string {
	var summary strings.Builder
	for i, item := range items {
		item = bound(item, maxItem)
		if i == maxItems || summary.Len()+len(item) > maxSummary {
			fmt.Fprintf(&summary, "%sand %d more", separator, len(items)-i)
			break
		}
		if i > 0 {
			summary.WriteString(separator)
		}
		summary.WriteString(item)
	}
	return summary.String()
}

// bound returns valid UTF-8 of at most limit bytes. Anything else would come back changed from the hub,
// and be written again for ever.
func bound(text string, limit int) string {
	// Only the start matters, and a text of a megabyte may be passed in for each of many objects.
	text = text[:min(len(text), limit+utf8.UTFMax)]
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	if len(text) <= limit {
		return text
	}
	cut := limit - len(ellipsis)
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + ellipsis
}

// boundEncoded is like bound, but limits the size of the text in JSON.
func boundEncoded(text string, limit int) string {
	for cut := limit; textSize(text) > limit; cut = cut * 3 / 4 {
		text = bound(text, cut)
	}
	return text
}

// fitConditions shortens the messages of the work's conditions until they fit. If that isn't enough, it drops
// the conditions that only sum up rules.
func fitConditions(conditions []metav1.Condition, room int) []metav1.Condition {
	for limit := maxWorkMessage; limit >= minWorkMessage && conditionsSize(conditions) > room; limit /= 2 {
		for i := range conditions {
			if !writtenByOthers(&conditions[i]) {
				conditions[i].Message = boundEncoded(conditions[i].Message, limit)
			}
		}
	}
	if conditionsSize(conditions) <= room {
		return conditions
	}
	return slices.DeleteFunc(conditions, func(c metav1.Condition) bool { return byRule(&c) && !affectsRollout(c.Type) })
}

// fit lists as many rows as there is room for, and counts the others. Room goes first to rows that the
// work asks about or that show trouble, and to neither of those kinds alone while the other needs it.
func fit(rows []*row, room int) (manifests []workv1.ManifestCondition, omitted int) {
	sizes := make([]int, len(rows))
	for i, row := range rows {
		if row.listed() {
			sizes[i] = manifestSize(&row.status)
		}
	}
	kept := make([]bool, len(rows))
	keep := func(allowance int, wanted func(*row) bool) {
		for i, row := range rows {
			if !kept[i] && sizes[i] > 0 && sizes[i] <= allowance && wanted(row) {
				kept[i], allowance, room = true, allowance-sizes[i], room-sizes[i]
			}
		}
	}
	keep(room/2, (*row).unhealthy)
	keep(room, (*row).requested)
	keep(room, (*row).unhealthy)
	keep(room, func(*row) bool { return true })

	for i, row := range rows {
		if kept[i] {
			manifests = append(manifests, row.status)
		} else if sizes[i] > 0 {
			omitted++
		}
	}
	return manifests, omitted
}

// What field names, punctuation, numbers and times take in JSON, at the most.
const (
	manifestOverhead  = 160
	conditionOverhead = 136
	valueOverhead     = 88
)

// manifestSize is never less than the size of the entry's JSON, and far cheaper to find.
func manifestSize(entry *workv1.ManifestCondition) int {
	m := &entry.ResourceMeta
	size := manifestOverhead + textSize(m.Group, m.Version, m.Kind, m.Resource, m.Namespace, m.Name) + conditionsSize(entry.Conditions)
	for _, value := range entry.StatusFeedbacks.Values {
		size += valueOverhead + textSize(value.Name)
		for _, text := range []*string{value.Value.String, value.Value.JsonRaw} {
			if text != nil {
				size += textSize(*text)
			}
		}
	}
	return size
}

func conditionsSize(conditions []metav1.Condition) int {
	size := 0
	for i := range conditions {
		size += conditionOverhead + len(conditions[i].Type) + len(conditions[i].Reason) + textSize(conditions[i].Message)
	}
	return size
}

func textSize(texts ...string) int {
	size := 0
	for _, text := range texts {
		size += len(text)
		for _, r := range text {
			switch {
			case r == '"' || r == '\\' || r == '\n':
				size++
			case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
				size += len(`\u0000`) - 1
			}
		}
	}
	return size
}
