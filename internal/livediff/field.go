package livediff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const (
	// Masked stands for a value that must not be shown.
	Masked = "***"
	// maxValue is in characters.
	maxValue = 600
)

// NewField returns a field as it is shown. Of a list or of text with several lines, that is without what is the same at its start and end.
func NewField(path string, before, after any) Field {
	beforeText, _ := before.(string)
	afterText, _ := after.(string)
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
	field := Field{path, asJSON(before), asJSON(after)}
	switch {
	case len(beforeList) > 0 && len(afterList) > 0:
		removed, added := middles(beforeList, afterList)
		field.Before, field.After = itemLines(removed), itemLines(added)
	case beforeText != "" && afterText != "" && strings.Contains(beforeText+afterText, "\n"):
		removed, added := middles(slices.Collect(strings.Lines(beforeText)), slices.Collect(strings.Lines(afterText)))
		field.Before, field.After = strings.Join(removed, ""), strings.Join(added, "")
	}
	field.Before, field.After = shorten(field.Before), shorten(field.After)
	return field
}

// MaskedField shows only which sides have the field.
func MaskedField(path string, before, after any) Field {
	field := Field{Path: path}
	if before != nil {
		field.Before = Masked
	}
	if after != nil {
		field.After = Masked
	}
	return field
}

func middles[T any](a, b []T) (_, _ []T) {
	for len(a) > 0 && len(b) > 0 && reflect.DeepEqual(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && reflect.DeepEqual(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

func itemLines(items []any) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = asJSON(item)
	}
	return strings.Join(lines, "\n")
}

func asJSON(value any) string {
	if value == nil {
		return ""
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxValue, text); short != text {
		return short + "…"
	}
	return text
}
