package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/schollz/progressbar/v3"

	"github.com/starload/starload/run"
)

const (
	redrawInterval = 100 * time.Millisecond
	// switchTimeout is how long the bar stays on a delivery that reports no progress before it switches to another.
	switchTimeout = 500 * time.Millisecond
	barSteps      = 1000
	barWidth      = 12
	// barMargin is the width of the bar with its frame and percentage.
	barMargin = barWidth + 12
)

type deliveryKey struct{ name, source string }

// progress draws the progress bar of one delivery at a time, if its writer is a terminal.
type progress struct {
	writer     io.Writer
	isTerminal bool
	startedAt  map[deliveryKey]time.Time
	bar        *progressbar.ProgressBar
	shown      deliveryKey
	drawnAt    time.Time
}

func newProgress(to io.Writer) *progress {
	_, terminal := getTerminalWidth(to)
	return &progress{writer: to, isTerminal: terminal, startedAt: map[deliveryKey]time.Time{}, drawnAt: time.Now()}
}

func (p *progress) updateBar(report run.Progress) {
	if !p.isTerminal {
		return
	}
	now := time.Now()
	d := deliveryKey{report.Name, report.Source}
	if p.startedAt[d].IsZero() {
		p.startedAt[d] = now
	}
	_, isShownActive := p.startedAt[p.shown]
	if idle := now.Sub(p.drawnAt); idle < redrawInterval || isShownActive && d != p.shown && idle < switchTimeout {
		return
	}
	if p.bar == nil || d != p.shown {
		p.clearBar()
		p.bar = newBar(p.writer, report.Total > 0)
		p.shown = d
	}
	p.drawnAt = now
	p.drawBar(report, now.Sub(p.startedAt[d]))
}

// drawBar ignores write errors: a bar that cannot be drawn must not stop a load.
func (p *progress) drawBar(report run.Progress, elapsed time.Duration) {
	columns, _ := getTerminalWidth(p.writer)
	p.bar.Describe(text.Snip(escapeLine(describeProgress(report, elapsed)), columns-barMargin, "…"))
	if report.Total > 0 {
		// The library erases a full bar, but the delivery is still being written.
		_ = p.bar.Set64(min(report.Done*barSteps/report.Total, barSteps-1))
	} else {
		_ = p.bar.Add(1)
	}
}

func describeProgress(report run.Progress, elapsed time.Duration) string {
	statistics := formatCount(report.Rows, "row", "rows")
	if elapsed >= redrawInterval {
		statistics += fmt.Sprintf(", %s/s", humanize.Comma(int64(float64(report.Rows)/elapsed.Seconds())))
		if 0 < report.Done && report.Done < report.Total {
			left := time.Duration(float64(elapsed) * float64(report.Total-report.Done) / float64(report.Done))
			statistics += fmt.Sprintf(", %s left", left.Round(time.Second))
		}
	}
	return fmt.Sprintf("%s: %s  %s", report.Name, statistics, report.Source)
}

func newBar(to io.Writer, hasTotal bool) *progressbar.ProgressBar {
	steps := -1
	if hasTotal {
		steps = barSteps
	}
	return progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(to),
		progressbar.OptionSetWidth(barWidth),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionShowDescriptionAtLineEnd(),
	)
}

func (p *progress) removeDelivery(result run.Result) {
	delete(p.startedAt, deliveryKey{result.Name, result.Source})
}

// clearBar erases the bar, so that a line of text can be printed.
func (p *progress) clearBar() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
