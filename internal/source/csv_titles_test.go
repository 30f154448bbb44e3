package source

import (
	"testing"

	"github.com/starload/starload/config"
)

func TestRowsAboveTheHeader(t *testing.T) {
	const refusal = "the row looks like data"
	skipTwo := withSource(config.Source{HeaderRows: new(2)})
	runFileCases(t, "f.csv", []fileCase{
		{name: "header sorted last", content: "1,a\n2,b\nid,name\n", refusal: "line 1: " + refusal},
		{name: "header sorted among text", content: "ab,x\nid,name\nzz,y\n", refusal: "line 1: " + refusal},
		{name: "data below a title", content: "Report\n-1,a\nid,name\n2,b\n", refusal: "line 2: " + refusal},
		{name: "data below skipped lines", content: "1,a\n2,b\n3,c\nid,name\n", options: skipTwo, refusal: "line 3: " + refusal},
		{name: "padded title", content: "Report,\nid,name\na,b\n", expected: []string{"3: a|b"}},
		{name: "group names", content: "Keys,Details\nid,name\n1,a\n", expected: []string{"3: 1|a"}},
		{name: "label with a colon", content: "Author:,Ann\nid,name\na,b\n", expected: []string{"3: a|b"}},
		{name: "label above an empty row", content: "Author,Ann\n\nid,name\na,b\n", expected: []string{"4: a|b"}},
		{name: "comment", content: "# Customers, all\nid,name\na,b\n", expected: []string{"3: a|b"}},
		{name: "skipped lines", content: "\"open\r\n2,b\r\nid,name\r\n3,c\r\n", options: skipTwo, expected: []string{"4: 3|c"}},
		{name: "all lines skipped", content: "id,name\n1,a\n", options: skipTwo, refusal: "no header follows"},
	})
}
