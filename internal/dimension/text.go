package dimension

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// ParseValue converts text, from a setting or an argument, to the binary form of column c. Invalid text is a usage error.
func (l *Layout) ParseValue(ctx context.Context, c *pg.Column, text string) ([]byte, error) {
	return l.NewValueParser(ctx, c)(text)
}

// NewValueParser returns [Layout.ParseValue] for many values of column c.
func (l *Layout) NewValueParser(ctx context.Context, c *pg.Column) func(string) ([]byte, error) {
	encode := value.NewEncoder(c.Type, value.Style{Zone: l.Env.Zone})
	return func(text string) ([]byte, error) { return l.parseWithEncoder(ctx, c, encode, text) }
}

func (l *Layout) parseWithEncoder(ctx context.Context, c *pg.Column, encode value.Encoder, text string) ([]byte, error) {
	wire, err := encode([]byte{}, []byte(text))
	normalized, isNormalized := errors.AsType[value.NormalizedTextError](err)
	if isNormalized || errors.Is(err, value.ErrNeedsServer) {
		converted, serverErr := l.Env.Server.Convert(ctx, c.Type, [][]byte{[]byte(cmp.Or(string(normalized), text))})
		if serverErr != nil {
			return nil, serverErr
		}
		wire = converted[0].Wire
		err = nil
		if converted[0].Cause != "" {
			err = errors.New(converted[0].Cause)
		}
	}
	if err != nil {
		return nil, fault.Usage(fmt.Errorf("%q does not fit the column %s (%s) of %s: %w", text, c.Name, c.Type.Name, l.Table.Name, err))
	}
	return wire, nil
}

// ParseKey returns the column values of a business key, given the text of each part.
func (l *Layout) ParseKey(ctx context.Context, texts []string) (values [][]byte, err error) {
	if len(texts) != l.Keys.Len() {
		return nil, fault.Usage(fmt.Errorf("the key of %s is %q, so give %d values, not %d",
			l.Config.Name, l.Config.Key, l.Keys.Len(), len(texts)))
	}
	values = make([][]byte, len(texts))
	for part, text := range texts {
		if values[part], err = l.ParseValue(ctx, l.Keys.Column(part), text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// FormatKeys formats the business keys that count rows start with, as the change log shows them.
func (l *Layout) FormatKeys(ctx context.Context, count int, row func(int) [][]byte) ([][]byte, error) {
	var names [][]byte
	for part := range l.Keys.Len() {
		c := l.Keys.Column(part)
		texts, err := l.Env.Server.FormatValues(ctx, c.Type, l.Env.Zone, count, func(i int) []byte { return row(i)[part] })
		if err != nil {
			return nil, err
		}
		for i := 0; i < count && c.Type.Kind == value.Char; i++ {
			texts[i] = bytes.TrimRight(texts[i], " ")
		}
		if part == 0 {
			names = texts
			continue
		}
		for i := range names {
			names[i] = append(append(names[i], ", "...), texts[i]...)
		}
	}
	return names, nil
}

// FormatKey is [Layout.FormatKeys] for one row.
func (l *Layout) FormatKey(ctx context.Context, row [][]byte) (string, error) {
	names, err := l.FormatKeys(ctx, 1, func(int) [][]byte { return row })
	if err != nil {
		return "", err
	}
	return string(names[0]), nil
}

// NullableString converts printed to a string, or to nil if it is nil, which stands for NULL.
func NullableString(printed []byte) *string {
	if printed == nil {
		return nil
	}
	text := string(printed)
	return &text
}
