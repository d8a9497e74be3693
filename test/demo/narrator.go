package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

const indent = "  "

// narrator prints the demo. It uses no terminal codes, so a CI log reads the same as a screen.
type narrator struct {
	mu      sync.Mutex
	to      io.Writer
	midLine bool
}

// Write prints whole lines, also while a step is printing its dots.
func (n *narrator) Write(lines []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.midLine {
		fmt.Fprintln(n.to)
		n.midLine = false
	}
	return n.to.Write(lines)
}

func (n *narrator) extendLine(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprint(n.to, text)
	n.midLine = !strings.HasSuffix(text, "\n")
}

func (n *narrator) heading(title string) {
	fmt.Fprintf(n, "\n== %s\n\n", title)
}

func (n *narrator) say(format string, args ...any) {
	fmt.Fprintln(n, indent+fmt.Sprintf(format, args...))
}

func (n *narrator) table(rows ...[]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, indent+indent+strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A strings.Builder takes any write.
	fmt.Fprintf(n, "\n%s\n", &text)
}

// step runs do, printing a dot for each second that it takes.
func (n *narrator) step(what string, do func() error) error {
	began := time.Now()
	n.extendLine(indent + what + " .")
	done := make(chan error)
	go func() { done <- do() }()
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for {
		select {
		case <-seconds.C:
			n.extendLine(".")
		case err := <-done:
			if err != nil {
				n.extendLine("\n")
				return fmt.Errorf("%s: %w", what, err)
			}
			n.extendLine(fmt.Sprintf(" %.1f s\n", time.Since(began).Seconds()))
			return nil
		}
	}
}
