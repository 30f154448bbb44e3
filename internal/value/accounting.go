package value

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"
)

// currencyPrefixes may precede a currency symbol, as in US$. Other letters are refused, since M$ and T€ scale the amount.
var currencyPrefixes = []string{
	"A", "AR", "AU", "C", "CA", "CAN", "CL", "CN", "CO", "HK", "JP", "MX", "Mex", "NT", "NZ", "R", "RD", "S", "SG", "US",
}

// isCurrencySymbol excludes the symbols of subunits: 50¢ is not 50.
func isCurrencySymbol(r rune) bool {
	return unicode.Is(unicode.Sc, r) && r != '¢' && r != '￠' && r != '₥'
}

// cutAccounting returns the unsigned number in an amount such as 12.50-, (12.50), -$1,200.50 or 1.200,50 €.
// It is false unless text has a currency symbol, a sign or parentheses, and at most one symbol and one sign.
func cutAccounting(text []byte) (number []byte, negative, ok bool) {
	symbols, signs := 0, 0
	for number = text; len(number) > 1; number = bytes.TrimFunc(number, unicode.IsSpace) {
		letters, afterLetters := cutLetters(number)
		first, firstSize := utf8.DecodeRune(afterLetters)
		last, lastSize := utf8.DecodeLastRune(number)
		switch {
		case isCurrencySymbol(first) && (len(letters) == 0 || slices.Contains(currencyPrefixes, string(letters))):
			number = afterLetters[firstSize:]
			symbols++
		case len(letters) > 0:
			return nil, false, false
		case first == '(' && last == ')':
			number = number[1 : len(number)-1]
			signs++
			negative = true
		case isSign(first):
			number = number[firstSize:]
			signs++
			negative = first != '+'
		case isSign(last):
			number = number[:len(number)-lastSize]
			signs++
			negative = last != '+'
		case isCurrencySymbol(last):
			number = number[:len(number)-lastSize]
			symbols++
		default:
			return number, negative, isAmount(number, symbols, signs)
		}
	}
	return number, negative, isAmount(number, symbols, signs)
}

func isSign(r rune) bool { return r == '-' || r == '+' || r == '\u2212' }

func isAmount(number []byte, symbols, signs int) bool {
	return max(symbols, signs) == 1 && bytes.ContainsAny(number, "0123456789") &&
		len(bytes.TrimLeft(number, "0123456789"+thousandsSeparators)) == 0
}

// hasAffix reports whether text starts or ends with a byte that no plain or grouped number does.
func hasAffix(text []byte) bool {
	unsigned, _ := cutSign(text)
	if len(unsigned) == 0 {
		return false
	}
	first := unsigned[0]
	last := unsigned[len(unsigned)-1]
	return !isDigit(first) && first != '.' && first != ',' || !isDigit(last) && last != '.' && last != ','
}
