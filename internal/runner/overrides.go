package runner

import (
	"fmt"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/run"
)

// maxTimeAhead is how far in the future an as-of time may be. It allows for time zones and for files named after the next day.
const maxTimeAhead = 48 * time.Hour

// Overrides applies the flags --force, --reload, --replace and --append, and reports each one that changes a decision.
type Overrides struct {
	options  run.Options
	reporter *Reporter
	env      dimension.Env
}

// PassesGuard reports whether --force is given. Call it only for a guard that would otherwise refuse.
func (o *Overrides) PassesGuard() bool {
	if o.options.Force {
		o.reporter.ReportFlagUsed(run.FlagForce)
	}
	return o.options.Force
}

func isFuture(asOf int64) bool { return asOf > time.Now().Add(maxTimeAhead).UnixMicro() }

// CheckAsOf refuses the delivery with this name if asOf is in the future, unless --force is given.
func (o *Overrides) CheckAsOf(name string, asOf int64) error {
	if !isFuture(asOf) || o.PassesGuard() {
		return nil
	}
	return fault.Refused(fmt.Errorf("%s: its as-of time (%s) is more than two days ahead, "+
		"and it would override every delivery until then; "+
		"nothing of it was written. Correct the date, or pass --force if it is right", name, o.env.FormatTime(asOf)))
}

// IsRereading reports whether loaded deliveries are to be read again, which --replace and --reload together ask for.
func (o *Overrides) IsRereading() bool { return o.options.Replace && o.options.Reload }

// IsReloading reports whether undone deliveries, and those of an emptied table, are to be loaded again.
func (o *Overrides) IsReloading() bool { return o.options.Reload && !o.options.Replace }

// ShouldSkip reports whether earlier, a load of the same content or nil, keeps a delivery from being loaded now.
func (o *Overrides) ShouldSkip(earlier *metadata.File) bool {
	switch {
	case earlier == nil:
		return false
	case earlier.Undone && o.IsReloading():
		o.reporter.ReportFlagUsed(run.FlagReload)
		return false
	default:
		return !earlier.IsStanding() || !o.IsRereading()
	}
}

// DecideRepeat returns what to do with the correction or overlap with this name: [config.RepeatReplace] or [config.RepeatAppend].
// If neither a flag nor the setting onRepeat allows that, it returns the refusal.
func (o *Overrides) DecideRepeat(name string, verdict *Verdict, onRepeat config.OnRepeat) (config.OnRepeat, error) {
	var flag run.Flag
	switch {
	case o.options.Append:
		onRepeat, flag = config.RepeatAppend, run.FlagAppend
	case o.options.Replace:
		onRepeat, flag = config.RepeatReplace, run.FlagReplace
	case verdict.Earlier != nil && verdict.Earlier.OnRepeat != "":
		// An undone delivery loads again as it did the first time.
		onRepeat = verdict.Earlier.OnRepeat
	case onRepeat == config.RepeatReplace && verdict.Class == SuspectedCorrection:
		onRepeat = config.RepeatFail
	}
	if onRepeat == config.RepeatFail || onRepeat == config.RepeatReplace && !verdict.CanReplace() {
		return "", verdict.NewRefusal(name)
	}
	if flag != "" {
		o.reporter.ReportFlagUsed(flag)
	}
	return onRepeat, nil
}
