package config_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

func ExampleConfig_Resolve() {
	c, err := config.Config{
		Dimensions: []config.Dimension{{
			Name:   "customer",
			Source: config.Source{Path: "in/customers_{date}.csv"},
			Key:    []string{"customer_id"},
			Type2:  []string{"city"},
		}},
		Facts: []config.Fact{{
			Name:      "sales",
			Source:    config.Source{Table: "staging.sales"},
			EventTime: "sold_at",
			Columns:   []string{"amount"},
			Lookups:   []config.Lookup{{Dimension: "customer"}},
		}},
	}.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	lookup := c.Facts[0].Lookups[0]
	fmt.Println(c.Dimensions[0].Table, lookup.Key, lookup.Column, lookup.MaxMisses)
	// Output: dim_customer [customer_id] customer_sk 20%
}

func ExampleConfig_Resolve_problems() {
	_, err := config.Config{Dimensions: []config.Dimension{{
		Name:  "customer",
		Key:   []string{"customer_id"},
		Type2: []string{"city"},
		Type3: map[string]string{"previous_city": "citty"},
		Feed:  "delta",
	}}}.Resolve()
	fmt.Println(errors.Is(err, fault.ErrUsage))
	fmt.Println(err)
	// Output:
	// true
	// dimension "customer": feed: "delta" is not one of "snapshot", "changes"
	// dimension "customer": type3.previous_city: "citty" is not a type2 or type1 column; did you mean "city"?
}
