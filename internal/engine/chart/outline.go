package chart

import (
	"slices"
	"strings"
)

// sortOutline sorts each list of an outline, whose items start with a dash and may have indented lists of their own. A
// schema's complaints come in a map's order, and a message that differs each time would cost a status write.
func sortOutline(text string) string {
	return strings.Join(sortItems(strings.Split(text, "\n"), "- "), "\n")
}

func sortItems(lines []string, marker string) (sorted []string) {
	var items []string
	for len(lines) > 0 {
		if !strings.HasPrefix(lines[0], marker) {
			slices.Sort(items)
			sorted, items, lines = append(append(sorted, items...), lines[0]), nil, lines[1:]
			continue
		}
		end := 1
		for end < len(lines) && strings.HasPrefix(lines[end], strings.Repeat(" ", len(marker))) {
			end++
		}
		items = append(items, strings.Join(append([]string{lines[0]}, sortItems(lines[1:end], "  "+marker)...), "\n"))
		lines = lines[end:]
	}
	slices.Sort(items)
	return append(sorted, items...)
}
