package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/console"
)

const markdown = "markdown"

const (
	// defaultCommentLimit leaves room below GitHub's 65,536 characters for what a job adds.
	defaultCommentLimit = 60_000
	leastCommentLimit   = 2000
	// leastShare is the room that a section needs to be worth its heading.
	leastShare = 600
	// longestLine keeps one value from taking a section's room.
	longestLine = 500
)

func (o *diffOptions) addMarkdown(command *cobra.Command) {
	command.Flags().IntVar(&o.commentLimit, "comment-limit", defaultCommentLimit, "The most bytes that -o markdown prints")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		switch {
		case o.output != markdown && command.Flags().Changed("comment-limit"):
			return errors.New("--comment-limit needs -o markdown")
		case o.output == markdown && o.live:
			return errors.New("--live prints no Markdown; use -o json or -o yaml")
		case o.output == markdown && o.secrets:
			return errors.New("a comment is no place for the values of Secrets; leave out --show-secrets or -o markdown")
		case o.commentLimit < leastCommentLimit:
			return fmt.Errorf("--comment-limit must be at least %d", leastCommentLimit)
		}
		return nil
	}
}

// section is a heading with a block of code. All text from files or a hub is inside code, where Markdown, HTML and
// mentions mean nothing.
type section struct {
	heading, language string
	lines             []string
}

// asComment returns a diff as Markdown of at most limit bytes.
func asComment(result fleetDiff, limit int) string {
	var sections []section
	failing, changing := 0, 0
	for _, g := range result.Failed {
		failing += len(g.Clusters)
		sections = append(sections, section{"Would fail: " + codeSpan(shorten(g.heading())), "text", g.Errors})
	}
	if len(result.Notes) > 0 {
		sections = append(sections, section{"Notes", "text", result.Notes})
	}
	for _, g := range result.Changed {
		changing += len(g.Clusters)
		sections = append(sections, section{"Would change: " + codeSpan(shorten(g.heading())), "diff", strings.Split(strings.TrimSuffix(g.Diff, "\n"), "\n")})
	}
	title := fmt.Sprintf("### Clusters: %d would fail, %d would change, %d unchanged\n", failing, changing, len(result.Unchanged))
	footer := func(lines, sections int) string {
		return fmt.Sprintf("\n**Cut to fit a comment.** Lines left out: %d. Sections left out: %d. Run the command without `-o markdown` for all of it.\n", lines, sections)
	}
	const mostEver = 1 << 30
	texts, omittedLines := fitSections(sections, limit-len(title)-len(footer(mostEver, mostEver)))
	text := title + strings.Join(texts, "")
	if omittedLines > 0 {
		text += footer(omittedLines, len(sections)-len(texts))
	}
	return text
}

// fitSections keeps as many of the first sections as have room for their start. The long ones share what the short ones leave.
func fitSections(sections []section, room int) (texts []string, omittedLines int) {
	var sizes []int
	needed := 0
	for _, s := range sections {
		whole, _ := s.within(room)
		if needed += min(len(whole), len(s.heading)+leastShare); needed > room {
			omittedLines += len(s.lines)
			continue
		}
		sizes = append(sizes, len(whole))
	}
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[a] - sizes[b] })
	texts = make([]string, len(sizes))
	for done, i := range order {
		text, omitted := sections[i].within(room / (len(order) - done))
		texts[i], room, omittedLines = text, room-len(text), omittedLines+omitted
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), omittedLines
}

// within returns the section with as many of its first lines as fit, and counts the others. It returns "" if not even the heading fits.
func (s section) within(room int) (text string, omitted int) {
	const cutMark = "… and more\n"
	wrap := func(body string, ticks int) string {
		fence := strings.Repeat("`", ticks)
		return "\n#### " + s.heading + "\n\n" + fence + s.language + "\n" + body + fence + "\n"
	}
	var body strings.Builder
	frame, ticks := len(wrap("", 0)), 3
	for i, line := range s.lines {
		line = shorten(console.Plain(line)) + "\n"
		needed, reserve := max(ticks, longestRun(line)+1), len(cutMark)
		if i == len(s.lines)-1 {
			reserve = 0
		}
		if frame+body.Len()+len(line)+2*needed+reserve > room {
			body.WriteString(cutMark)
			omitted = len(s.lines) - i
			break
		}
		body.WriteString(line)
		ticks = needed
	}
	if text = wrap(body.String(), ticks); len(text) > room {
		return "", len(s.lines)
	}
	return text, omitted
}

func shorten(line string) string {
	if len(line) <= longestLine {
		return line
	}
	return strings.ToValidUTF8(line[:longestLine], "") + "… (line cut)"
}

// codeSpan takes one line.
func codeSpan(text string) string {
	ticks := strings.Repeat("`", longestRun(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// longestRun is the most backticks in a row. Code must be delimited by more.
func longestRun(text string) (longest int) {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return longest
}
