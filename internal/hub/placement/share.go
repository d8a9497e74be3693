package placement

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Share is a number of clusters, or a percentage of them.
type Share struct {
	Value   int
	Percent bool
}

// ParseShare reads 5, "5" or "5%".
func ParseShare(field intstr.IntOrString) (Share, error) {
	digits, percent := strings.CutSuffix(field.String(), "%")
	value, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || percent && value > 100 {
		return Share{}, fmt.Errorf("%q is neither a count nor a percentage", field.String())
	}
	return Share{int(value), percent}, nil
}

// Floor is the share of a total, rounded down.
func (s Share) Floor(total int) int { return s.of(total, 0) }

// Ceil is the share of a total, rounded up.
func (s Share) Ceil(total int) int { return s.of(total, 99) }

func (s Share) of(total, rounding int) int {
	if s.Percent {
		return (s.Value*total + rounding) / 100
	}
	return s.Value
}
