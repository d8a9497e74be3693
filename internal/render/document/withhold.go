package document

import (
	"errors"
	"fmt"
	"strings"
)

const maxDetail = 300

// withheldError deliberately has no Unwrap: only Disclose reaches the detail.
type withheldError struct {
	summary string
	detail  error
}

func (e *withheldError) Error() string { return e.summary }

// Withhold returns an error that says only the summary. It is for errors from libraries, which quote
// their input, and that input may be a Secret.
func Withhold(summary string, detail error) error {
	return &withheldError{summary: summary, detail: detail}
}

// Disclose appends what Withhold kept back. It is for callers that know that no Secret is involved.
func Disclose(err error) error {
	withheld, ok := errors.AsType[*withheldError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("%w: %.*s", err, maxDetail, strings.ReplaceAll(withheld.detail.Error(), "\n", " "))
}
