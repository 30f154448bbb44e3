package configgen_test

import (
	"strings"
	"testing"
)

func TestMissingHeaderIsFlagged(t *testing.T) {
	for content, expected := range map[string]bool{
		"1,Ada,Leeds\n2,Bo,York\n":                   true,
		"C-001,Ada\nC-002,Bo\n":                      true,
		"Ada,2024-01-31\nBo,2024-02-01\n":            true,
		"Ada,Leeds\nBo,Leeds\n":                      true,
		"ada@example.org,Ada\nbo@example.org,Bo\n":   true,
		"id,address1,q1_2024\n1,5 Mill Lane,12.50\n": false,
	} {
		p := newProject(t)
		p.generateDimension(p.writeFile("a.csv", content))
		checkEqual(p, strings.Contains(p.text, "CHECK: the file seems to have no header"), expected)
	}
}

func TestNestedJSONIsFlagged(t *testing.T) {
	p := newProject(t)
	d := p.generateDimension(p.writeFile("shops.jsonl",
		`{"address": {"city": "Pau"}, "town": "a", "tags": [1]}`+"\n"+`{"address": {}, "town": "b", "tags": []}`))
	checkEqual(p, d.Key, []string{"town"})
	checkEqual(p, d.Types, texts{"address": "jsonb", "tags": "jsonb"})
	p.checkContains("CHECK: nested JSON is stored whole, as jsonb: address, tags")
}

func TestExportSpellingsGetTheirTypes(t *testing.T) {
	p := newProject(t)
	f := p.generateFact(p.writeFile("a.csv", `sold_at,shipped,amount,fee,phone_prefix
2022-11-14,14-NOV-22 11.26.19.000000000 PM,"US$32,370.00",12.50-,(030)
2022-11-15,2022-11-14-23.26.19.000000,$5,(1.25),(040)
`))
	checkEqual(p, f.Source.Decimal, ".")
	checkEqual(p, f.Types, texts{"shipped": "timestamptz", "amount": "numeric", "fee": "numeric"})
}

func TestAmbiguousPointsAreResolvedOrFlagged(t *testing.T) {
	for _, c := range []struct {
		rows, decimal string
		isFlagged     bool
	}{
		{"1;1.250;1\n2;980;1", "", true},
		{"1;1.250;1\n2;9.5;1", ".", false},
		{"1;1.250;1\n2;9,5;1", ",", false},
		{"1;1.250;1.5\n2;980;1", ".", true},
		{"1;0.250;1\n2;980;1", "", false},
	} {
		p := newProject(t)
		d := p.generateDimension(p.writeFile("a.csv", "id;a;b\n"+c.rows))
		checkEqual(p, []string{d.Source.Decimal, d.Types["a"]}, []string{c.decimal, "numeric"})
		checkEqual(p, strings.Contains(p.text, "CHECK"), c.isFlagged)
	}
}

func TestEntityPrefixesOnHousekeepingColumns(t *testing.T) {
	p := newWarehouse(t, `create table dim_customer (customer_key serial primary key, customer_last_update timestamp, customer_id int,
			customer_city text, customer_version_number smallint, customer_valid_from date, customer_valid_through date);
		insert into dim_customer values (1, '2024-01-01', 7, 'Ulm', 1, '2024-01-01', '2024-03-01'),
			(2, '2024-03-01', 7, 'Pau', 2, '2024-03-01', null), (3, '2024-03-02', 8, 'Pau', 1, '2024-03-02', null);
		create table customer_history as select customer_id, customer_last_update, customer_city, customer_valid_from,
			customer_valid_through
			from dim_customer;
		create table dim_product (product_sk int, sku text, price_valid_from date, price_valid_to date)`)
	d := p.generateDimension("dim_customer")
	checkEqual(p, [][]string{d.Key, d.Type2}, [][]string{{"customer_id"}, {"customer_city"}})
	checkEqual(p, []string{d.Layout.Surrogate, d.Layout.ValidFrom, d.Layout.ValidTo, d.Layout.Version},
		[]string{"customer_key", "customer_valid_from", "customer_valid_through", "customer_version_number"})
	checkEqual(p, strings.Contains(p.text, "CHECK"), false)

	d = p.generateDimension("customer_history")
	checkEqual(p, append(d.Key, d.Effective), []string{"customer_id", "customer_valid_from"})
	p.checkContains("CHECK: customer_valid_from and customer_valid_through may be the validity range")

	checkEqual(p, p.generateDimension("dim_product").Layout.ValidFrom, "")
	p.checkContains("CHECK: price_valid_from and price_valid_to may be the validity range")
}

func TestFooterRows(t *testing.T) {
	const body = "id,city,amount\n1,Ulm,5\n2,Pau,7\n"
	for _, c := range []struct {
		older, newest string
		// expected is the start of the draft's line about the setting.
		expected string
	}{
		{"Total,,12\n", "Total,,12\n", "source.footer_rows = 1"},
		{"Total,,12\n\nExported by Ada\n", "Total,,12\n\nExported by Bo\n", "source.footer_rows = 2"},
		{"(2 rows)\n", "(2 rows)\n", "source.footer_rows = 1"},
		{"TRAILER,2\n", "TRAILER,2\n", "source.footer_rows = 1"},
		{"", "Total,,12\n", "# source.footer_rows = 1"},
		{"3,Gap\n", "3,Gap\n", "# source.footer_rows = 1"},
		{"", "", ""},
	} {
		p := newProject(t)
		p.writeFile("shops_2025-01-01.csv", body+c.older)
		d := p.generateDimension(p.writeFile("shops_2025-01-02.csv", body+c.newest))
		p.checkContains("\n" + c.expected)
		checkEqual(p, strings.Contains(p.text, "footer_rows"), c.expected != "")
		if d.Source.FooterRows != nil {
			checkEqual(p, d.Types["id"], "bigint")
			checkEqual(p, strings.Contains(p.text, "max_rejects"), false)
		}
	}
}
