package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
)

// ListRemovedRuns returns the runs whose rows replacing removes.
func (v *Verdict) ListRemovedRuns() []RunMatch { return slices.Concat(v.Corrected, v.Contained) }

// CanReplace reports whether replacing would neither double a row nor remove one that the delivery does not supersede.
func (v *Verdict) CanReplace() bool {
	return len(v.Doubled) == 0 && !v.IsMovedWindow && len(v.ListRemovedRuns()) > 0
}

// NewRefusal returns the error that refuses the delivery name. It lists the options, and the rows that each removes.
func (v *Verdict) NewRefusal(name string) error {
	var message strings.Builder
	fmt.Fprintf(&message, "%s: %s, so loading it could double facts; nothing of it was written.\n", name, v.describeClass())
	var options []string
	if v.CanReplace() {
		options = append(options, "pass --replace to "+v.describeReplacing())
	} else {
		fmt.Fprintf(&message, "--replace cannot load it: %s.\n", v.describeObstacle())
	}
	options = append(options,
		"pass --append if all its rows are other facts",
		"declare key = [...] on the fact, if some columns identify a row: a row delivered again then replaces the stored one")
	fmt.Fprintf(&message, "To go on:\n  %s\n", strings.Join(options, "; or\n  "))
	message.WriteString("A flag applies to every waiting delivery; name one with --source. The setting on_repeat decides without a flag")
	if v.Class == SuspectedCorrection {
		message.WriteString(", but never replaces on a suspicion")
	}
	return fault.Refused(errors.New(message.String()))
}

func (v *Verdict) describeClass() string {
	switch v.Class {
	case Correction:
		return "it has the identity of " + describeRuns(v.Corrected) + " but other content"
	case SuspectedCorrection:
		return "most of its rows match those of " + describeRuns(v.Corrected) + " in event time and lookup keys"
	default:
		sharing := slices.Concat(v.Contained, v.Doubled)
		_, shared := countRows(sharing)
		return fmt.Sprintf("it shares %s with %s", shared, describeRuns(sharing))
	}
}

func (v *Verdict) describeReplacing() string {
	removed := v.ListRemovedRuns()
	all, _ := countRows(removed)
	text := fmt.Sprintf("remove the %s of %s and load this delivery instead", all, describeRuns(removed))
	if missing := countMissing(removed); missing.count > 0 {
		text += fmt.Sprintf(" (it lacks or changes %s of them)", missing.formatNumber())
	}
	return text
}

func (v *Verdict) describeObstacle() string {
	if v.IsMovedWindow {
		all, _ := countRows(v.Corrected)
		return fmt.Sprintf("it starts and ends later than %s, as a rolling window does, and lacks or changes %s of that run's %s",
			describeRuns(v.Corrected), countMissing(v.Corrected).formatNumber(), all)
	}
	all, shared := countRows(v.Doubled)
	if missing := countMissing(v.Doubled); missing.count > 0 {
		return fmt.Sprintf("it repeats %s of the %s of %s, so it would either double those or remove %s that it lacks",
			shared.formatNumber(), all, describeRuns(v.Doubled), missing)
	}
	return fmt.Sprintf("it repeats the %s of %s with other values, so it would double them", all, describeRuns(v.Doubled))
}

// rowCount is a number of rows for a message.
type rowCount struct {
	count      int64
	isEstimate bool
}

func (r rowCount) formatNumber() string {
	if r.isEstimate {
		return fmt.Sprintf("about %d", r.count)
	}
	return fmt.Sprint(r.count)
}

func (r rowCount) String() string {
	if r.count == 1 {
		return r.formatNumber() + " row"
	}
	return r.formatNumber() + " rows"
}

func countRows(matches []RunMatch) (all, shared rowCount) {
	for _, m := range matches {
		all.count += m.RowCount
		shared.count += m.SharedCount
		shared.isEstimate = shared.isEstimate || m.IsEstimate
	}
	return all, shared
}

func countMissing(matches []RunMatch) rowCount {
	all, shared := countRows(matches)
	return rowCount{all.count - shared.count, shared.isEstimate}
}

func describeRuns(matches []RunMatch) string {
	text := fmt.Sprintf("run %d (%s)", matches[0].Header.Run, matches[0].Header.Source)
	if len(matches) > 1 {
		text += fmt.Sprintf(" and %d more", len(matches)-1)
	}
	return text
}
