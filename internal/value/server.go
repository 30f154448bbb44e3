package value

import (
	"bytes"
	"cmp"
	"errors"
)

var errMoneyMarks = errors.New(`a money column cannot follow source.decimal = ","; use a numeric column`)

// deferToServer returns ErrNeedsServer, or the error of CheckText for text that cannot be sent.
func deferToServer(text []byte) error {
	if err := CheckText(text); err != nil {
		return err
	}
	return ErrNeedsServer
}

// newServerEncoder leaves every value to the server, except those that it would misread.
func newServerEncoder(t Type, s Style) Encoder {
	validate := deferToServer
	switch {
	case t.Kind == Timetz:
		validate = func(text []byte) error { return validateTimeText(text, Timetz, s.Zone) }
	case t.Kind == Money && s.Exact:
	case t.Kind == Money:
		validate = func(text []byte) error { return cmp.Or(checkMoneyMarks(text, s.Decimal), deferToServer(text)) }
	case s.affectsType(t):
		validate = newContainerParser(t, s).validateText
	case t.containsKind(Int2, Int4, Int8):
		// Only an item with a point, such as 7.0, needs normalizing.
		items := newContainerParser(t, s)
		validate = func(text []byte) error {
			if bytes.IndexByte(text, '.') < 0 {
				return deferToServer(text)
			}
			return items.validateText(text)
		}
	}
	return func(dst, text []byte) ([]byte, error) { return dst, validate(text) }
}

// checkMoneyMarks refuses the commas that money's input function would misread: it ignores every comma, and reads 12,50 as 1250.
func checkMoneyMarks(text []byte, decimalMark string) error {
	if decimalMark == "," && bytes.ContainsAny(text, ".,") {
		return errMoneyMarks
	}
	if bytes.IndexByte(text, ',') < 0 {
		return nil
	}
	amount := bytes.TrimFunc(text, func(r rune) bool { return (r < '0' || r > '9') && r != ',' && r != '.' })
	_, grouped := appendUngrouped(nil, amount, '.')
	switch {
	case grouped && (decimalMark == "." || bytes.IndexByte(amount, '.') >= 0):
		return nil
	case decimalMark == "":
		return errNoDecimal
	default:
		return errNotPointDecimal
	}
}
