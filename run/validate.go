package run

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

// Operation is a call that takes [Options].
type Operation string

// The operations of dimload.Load, of factload.Load and starload.Load, and of factload.Reprocess.
// The last has a prefix because [Reprocess] is a [Kind].
const (
	LoadDimensions Operation = "a dimension load"
	LoadFacts      Operation = "a fact load"
	ReprocessFacts Operation = "Reprocess"
)

// Strategies returns the values that [Options.Strategy] can have in the operation.
func (operation Operation) Strategies() []config.Strategy {
	if operation == LoadDimensions {
		return []config.Strategy{config.Auto, config.Full, config.Merge}
	}
	return []config.Strategy{config.Auto, config.Full, config.Partial, config.Merge}
}

// Validate returns an error that matches [fault.ErrUsage] if an option does not apply to operation,
// is out of range, or conflicts with another. The loaders call it before they use the database.
func (o *Options) Validate(operation Operation) error {
	if err := o.checkApplicability(operation); err != nil {
		return fault.Usage(err)
	}
	if err := o.checkValues(operation); err != nil {
		return fault.Usage(err)
	}
	return nil
}

func (o *Options) checkApplicability(operation Operation) error {
	isLoad := operation != ReprocessFacts
	for _, option := range []struct {
		name                string
		isSet, isApplicable bool
	}{
		{"AsOf", !o.AsOf.IsZero(), isLoad},
		{"Path", o.Path != "", isLoad},
		{"Reader", o.Reader != nil, isLoad},
		{"Rows", o.Rows != nil, isLoad},
		{"Reload", o.Reload, isLoad},
		{"Replace", o.Replace, operation == LoadFacts},
		{"Append", o.Append, operation == LoadFacts},
		{"All", o.All, operation == ReprocessFacts},
	} {
		if option.isSet && !option.isApplicable {
			return fmt.Errorf("the option %s does not apply to %s; leave it unset", option.name, operation)
		}
	}
	return nil
}

// checkValues names an option by its flag wherever a command line can cause the error.
func (o *Options) checkValues(operation Operation) error {
	sourceCount := 0
	for _, isSet := range []bool{o.Path != "", o.Reader != nil, o.Rows != nil} {
		if isSet {
			sourceCount++
		}
	}
	switch strategies := operation.Strategies(); {
	case o.Strategy != "" && !slices.Contains(strategies, o.Strategy):
		return fmt.Errorf("--strategy %q is not one of %s", o.Strategy, joinStrategies(strategies))
	case o.Jobs < 0:
		return fmt.Errorf("the option Jobs is %d; it must be positive, or 0 for the core count", o.Jobs)
	case sourceCount > 1:
		return errors.New("give only one of Path, Reader and Rows")
	case sourceCount == 1 && len(o.Names) != 1:
		return errors.New("--source needs exactly one NAME, to say which table it is for")
	case o.Replace && o.Append:
		return errors.New("--replace and --append exclude each other; give one")
	}
	return nil
}

func joinStrategies(strategies []config.Strategy) string {
	names := make([]string, len(strategies))
	for i, strategy := range strategies {
		names[i] = string(strategy)
	}
	return strings.Join(names, ", ")
}
