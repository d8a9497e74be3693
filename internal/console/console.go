// Package console makes text fit for a terminal.
package console

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Plain replaces control characters, so that text from a cluster or a file is one line without escape sequences.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// Width is that of the terminal, or zero if the writer is none or doesn't tell.
func Width(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd()))
	return max(columns, 0)
}

// Wrap breaks text between words into lines that fit a terminal, or into one line if columns is zero. The first
// line starts with lead, if there is one, and the others are indented as far. Only a word that is longer than a line is split.
func Wrap(lead, text string, columns int) (lines []string) {
	first, indent := margins(lead)
	// The last column stays free, since some terminals start a new row once it is written.
	line, gap, room := first, "", columns-1
	for _, word := range strings.Fields(Plain(text)) {
		for piece := range slices.Chunk([]rune(word), cmp.Or(max(room-len(indent), 0), len(word))) {
			if room > 0 && gap != "" && utf8.RuneCountInString(line+gap)+len(piece) > room {
				lines, line, gap = append(lines, line), indent, ""
			}
			line, gap = line+gap+string(piece), " "
		}
	}
	return append(lines, line)
}

// margins returns what comes before the text in the first line, and in the others.
func margins(lead string) (first, indent string) {
	if lead == "" {
		return "", ""
	}
	return lead + " ", strings.Repeat(" ", len(lead)+1)
}

// Fit returns a line as it is, unless it is too long for a terminal.
func Fit(lead, text string, columns int) []string {
	first, indent := margins(lead)
	if line := first + Plain(text); columns == 0 || utf8.RuneCountInString(line) < columns {
		return []string{line}
	}
	// A command at the end gets a line of its own, so that it can be copied.
	if before, command, found := strings.Cut(text, ": kubectl "); found {
		return append(Wrap(lead, before+":", columns), indent+"kubectl "+Plain(command))
	}
	return Wrap(lead, text, columns)
}

// FitLine is Fit for a line that starts with its own indentation, which a dash may follow.
func FitLine(line string, columns int) []string {
	text := strings.TrimPrefix(strings.TrimLeft(line, " "), "- ")
	return Fit(strings.TrimSuffix(line[:len(line)-len(text)], " "), text, columns)
}

// Rows counts the rows that lines take on a terminal, which breaks the long ones. Colours take no room.
func Rows(lines []string, columns int) (rows int) {
	colour := regexp.MustCompile(`\x1b\[\d+m`)
	for _, line := range lines {
		rows += 1 + max(utf8.RuneCountInString(colour.ReplaceAllString(line, ""))-1, 0)/columns
	}
	return rows
}
