package source

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/starload/starload/config"
)

func TestInvalidBytesAreRefusedInEveryEncoding(t *testing.T) {
	for name, c := range map[string]struct{ valid, invalid string }{
		"shift_jis": {"東京", "\x81\x20"}, "euc-jp": {"東京", "\xa1\x20"}, "iso-2022-jp": {"東京", "\x80"}, "euc-kr": {"서울", "\xff"},
		"big5": {"台北", "\x81\x20"}, "gbk": {"北京", "\xff"}, "windows-1253": {"Αθήνα", "\xaa"},
		"gb18030": {"\uFFFD北\uFFFD", "\xff"}, "utf-16le": {"\uFFFD😀\uFFFD", "\x00\xd8"}, "utf-16be": {"\uFFFD\uFFFD", "\xdc\x00"},
		"utf-8": {"\uFFFD", "\xff"},
	} {
		encoding, err := htmlindex.Get(name)
		requireNoError(t, err)
		encode := func(text string) string {
			encoded, err := encoding.NewEncoder().String(text)
			requireNoError(t, err)
			return encoded
		}
		o, long := withSource(config.Source{Encoding: name}), strings.Repeat(c.valid, 3000)
		start := encode("id,name\n1," + long + "\n")
		runFileCases(t, "f.csv", []fileCase{
			{name: name, content: start, options: o, expected: []string{"2: 1|" + long}},
			{name: name + " invalid", content: start + encode("2,"+c.valid) + c.invalid + encode("x\n"), options: o, refusal: "f.csv line 3: "},
		})
	}
	runFileCases(t, "f.csv",
		[]fileCase{{name: "odd length", content: "\xff\xfei\x00d\x00\n\x007", columns: textColumns("id"), refusal: "not valid utf-16le"}})
}
