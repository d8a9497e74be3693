package expression

import (
	"math"
	"regexp/syntax"
)

// RegexSize estimates the instructions of a regular expression, each of which may run for each byte of
// the text. It doesn't compile the pattern, since a short one such as (abc){1000} can be huge.
func RegexSize(pattern string) int {
	if len(pattern) > MaxLength {
		return math.MaxInt32
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	return instructions(parsed)
}

// instructions can't overflow, because the parser refuses nested repeats of more than 1,000 in all.
func instructions(node *syntax.Regexp) int {
	const runesPerInstruction = 32
	count := 1 + len(node.Rune)/runesPerInstruction
	if node.Op == syntax.OpLiteral {
		count = len(node.Rune)
	}
	for _, sub := range node.Sub {
		count += instructions(sub)
	}
	if node.Op == syntax.OpRepeat {
		count *= max(node.Min, node.Max, 1)
	}
	return count
}
