package fault

import (
	"fmt"
	"strings"
)

// MaxListedRows is the maximum number of bad rows that an error or a result lists.
const MaxListedRows = 20

// maxValueLength is the number of characters at which a message truncates a value.
const maxValueLength = 120

// BadRow is a source row that cannot be loaded, and why.
type BadRow struct {
	File string `json:"file"`
	// Line is where the row starts; for a source without lines, its number from 1.
	Line int64 `json:"line"`
	// Column and Value are empty if the cause is not in one column.
	Column string `json:"column"`
	Value  string `json:"value"`
	Cause  string `json:"cause"`
	// Raw is the whole row as the source had it.
	Raw []byte `json:"-"`
}

func (r BadRow) String() string {
	if r.Column == "" {
		return fmt.Sprintf("%s line %d: %s", r.File, r.Line, r.Cause)
	}
	return fmt.Sprintf("%s line %d, column %s, value %.*q: %s", r.File, r.Line, r.Column, maxValueLength, r.Value, r.Cause)
}

// BadRows is the error for a delivery that has more bad rows than max_rejects allows. It matches [ErrRefused].
type BadRows struct {
	// Rows are the first ones, at most [MaxListedRows].
	Rows []BadRow
	// Count is how many were found before reading stopped.
	Count int64
	// IsIncomplete is true if reading stopped before the end, so that there may be more.
	IsIncomplete bool
	// Advice, if not empty, says how to change the table if its definition causes the bad rows.
	Advice string
	// Limit is max_rejects as configured.
	Limit string
}

func (e *BadRows) Error() string {
	var b strings.Builder
	count := fmt.Sprint(e.Count)
	if e.IsIncomplete {
		count = "at least " + count
	}
	fmt.Fprintf(&b, "bad rows: %s found, and max_rejects is %s; nothing of this delivery was written", count, e.Limit)
	for _, row := range e.Rows {
		b.WriteString("\n  " + row.String())
	}
	if e.Advice != "" {
		b.WriteString("\n" + e.Advice + "\nOtherwise correct the rows")
	} else {
		b.WriteString("\nCorrect them, or raise max_rejects to load only the other rows. " +
			"The bad ones then stay in starload.rejects, and are not retried")
	}
	return b.String()
}

func (e *BadRows) Unwrap() error { return ErrRefused }
