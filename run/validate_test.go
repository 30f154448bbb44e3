package run_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

func TestValidate(t *testing.T) {
	loads := []run.Operation{run.LoadDimensions, run.LoadFacts}
	all := append(slices.Clone(loads), run.ReprocessFacts)
	oneName := []string{"sales"}
	for name, test := range map[string]struct {
		options  run.Options
		validFor []run.Operation
	}{
		"zero value":         {run.Options{}, all},
		"force and jobs":     {run.Options{Force: true, Jobs: 2, Strategy: config.Merge}, all},
		"as-of":              {run.Options{AsOf: time.Unix(1, 0)}, loads},
		"path":               {run.Options{Names: oneName, Path: "a.csv"}, loads},
		"reader":             {run.Options{Names: oneName, Reader: strings.NewReader("")}, loads},
		"rows":               {run.Options{Names: oneName, Rows: &run.Rows{}}, loads},
		"reload":             {run.Options{Reload: true}, loads},
		"replace":            {run.Options{Replace: true}, []run.Operation{run.LoadFacts}},
		"append":             {run.Options{Append: true}, []run.Operation{run.LoadFacts}},
		"all":                {run.Options{All: true}, []run.Operation{run.ReprocessFacts}},
		"partial strategy":   {run.Options{Strategy: config.Partial}, []run.Operation{run.LoadFacts, run.ReprocessFacts}},
		"unknown strategy":   {run.Options{Strategy: "fast"}, nil},
		"negative jobs":      {run.Options{Jobs: -1}, nil},
		"path without name":  {run.Options{Path: "a.csv"}, nil},
		"two sources":        {run.Options{Names: oneName, Path: "a.csv", Rows: &run.Rows{}}, nil},
		"replace and append": {run.Options{Replace: true, Append: true}, nil},
	} {
		for _, operation := range all {
			var expected error
			if !slices.Contains(test.validFor, operation) {
				expected = fault.ErrUsage
			}
			if err := test.options.Validate(operation); !errors.Is(err, expected) {
				t.Errorf("%s in %s: got %v, expected %v", name, operation, err, expected)
			}
		}
	}
}
