package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/go-viper/mapstructure/v2"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starload/starload/fault"
)

// Read reads a TOML file and resolves it as [Config.Resolve] does. The error
// lists every problem found and matches [fault.ErrUsage]; for a missing file it
// also matches [fs.ErrNotExist].
func Read(path string) (*Config, error) {
	settings, err := readSettings(path)
	if err != nil {
		return nil, fault.Usage(err)
	}
	root := errorScope{new(problemList), path + ": "}
	c := Config{Dir: filepath.Dir(path)}
	if err := mapstructure.Decode(decodeTable(root, settings, reflect.TypeFor[Config]()), &c); err != nil {
		return nil, fault.Usage(fmt.Errorf("%s: %w", path, err))
	}
	return c.resolve(root)
}

func readSettings(path string) (map[string]any, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name the configuration file with --config, or draft one with \"dimload init SOURCE\"", err)
	}
	if err != nil {
		return nil, err
	}
	// Column names may hold dots, which viper would otherwise split keys at.
	v := viper.NewWithOptions(viper.KeyDelimiter("\x00"))
	v.SetConfigType("toml")
	err = v.ReadConfig(transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, newSyntaxError(path, err)
	}
	return v.AllSettings(), nil
}

// newSyntaxError includes the position but not the text of the line, which may contain a password.
func newSyntaxError(path string, err error) error {
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return fmt.Errorf("%s:%d:%d: %w", path, line, column, syntax)
	}
	if parse, ok := errors.AsType[viper.ConfigParseError](err); ok {
		err = parse.Unwrap()
	}
	return fmt.Errorf("%s: %w", path, err)
}
