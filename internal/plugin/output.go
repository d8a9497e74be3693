package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/console"
)

// ANSI colours.
const red, green, yellow = 31, 32, 33

// printer writes in the format that the flags ask for.
type printer struct {
	Out, ErrOut io.Writer
	output      string
	secrets     bool
}

// emit prints a value as YAML or, if that was asked for, as JSON.
func (p *printer) emit(value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	text = append(escapeControls(text), '\n')
	if err == nil && p.output != "json" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = p.Out.Write(text)
	}
	return err
}

// printNotes keeps remarks out of what a pipe gets.
func (p *printer) printNotes(notes ...string) {
	for _, note := range notes {
		fmt.Fprintln(p.ErrOut, fitted(p.ErrOut, "note:", note))
	}
}

func (p *printer) printErrors(messages ...string) {
	for _, message := range messages {
		fmt.Fprintln(p.ErrOut, fitted(p.ErrOut, "error:", message))
	}
}

// say prints sentences, each on a line of its own that is wrapped on a terminal.
func say(w io.Writer, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(w, strings.Join(console.FitLine(line, console.Width(w)), "\n"))
	}
}

// fitted returns text after a lead, in lines that fit the writer if that is a terminal.
func fitted(w io.Writer, lead, text string) string {
	return strings.Join(console.Fit(lead, text, console.Width(w)), "\n")
}

func toYAML(text []byte) ([]byte, error) { return yaml.JSONToYAML(escapeControls(text)) }

// escapeControls escapes the characters that JSON allows as they are, but that YAML refuses or a terminal acts on.
func escapeControls(text []byte) []byte {
	var escaped bytes.Buffer
	for _, r := range string(text) {
		if r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func (p *printer) paint(colour int, text string) string {
	if !isTerminal(p.Out) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// printSigned colours a line by the sign that it starts with.
func (p *printer) printSigned(line string) {
	line = console.Plain(line)
	if colour := map[string]int{"-": red, "!": red, "+": green}[line[:min(1, len(line))]]; colour != 0 {
		line = p.paint(colour, line)
	}
	fmt.Fprintln(p.Out, line)
}
