package config_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/starload/starload/config"
)

func TestManualCoversEverySetting(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(reflect.Type)
	check = func(table reflect.Type) {
		for field := range table.Fields() {
			name := field.Tag.Get("mapstructure")
			if name != "-" && !regexp.MustCompile("[`.[]"+name+"[]`.]").Match(page) {
				t.Errorf("%s of %s is not described", name, table.Name())
			}
			if inner := field.Type; inner.Kind() == reflect.Struct {
				check(inner)
			} else if inner.Kind() == reflect.Slice && inner.Elem().Kind() == reflect.Struct {
				check(inner.Elem())
			}
		}
	}
	check(reflect.TypeFor[config.Config]())

	_, example, _ := strings.Cut(string(page), "```toml")
	example, _, _ = strings.Cut(example, "```")
	checkEqual(t, len(readConfig(t, example).Facts), 1)
}
