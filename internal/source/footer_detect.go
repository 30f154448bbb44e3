package source

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	totalWords = `(?:grand|overall|report|sub)?[ _-]?totals?|sum|sum total|` +
		`(?:gesamt|end|zwischen)?summe|gesamt(?:ergebnis|betrag)?|insgesamt|` +
		`total g[eé]n[eé]ral|total geral|somme|totale(?: complessivo| generale)?|totales|(?:eind)?totaal|totalt|summa|suma|soma|i alt|` +
		`yhteensä|razem|celkem|összesen|(?:genel )?toplam|итого|всего|合計|総計|合计|总计|總計|합계|총계`
	rowWords = `(?:rows?|records?|lines?|zeilen|datensätze|lignes)`
	// labelPadding is what reports write around a label, as in "** Total: **" and "(3 rows)".
	labelPadding = " \t\u00a0*#=-_:：.()[]<>"
	// minSummedRows is how many rows must add up to a value before that is more than chance.
	minSummedRows = 3
)

var (
	totalLabel = regexp.MustCompile(`^(?i:` + totalWords + `)$`)
	// trailerLabel is a total with its amount, a row count or an end marker.
	trailerLabel = regexp.MustCompile(`^(?i:(?:` + totalWords + `)(?: ?[:=(] ?\d.*| [\d.,]+)|` +
		`(?:total:? )?\d[\d,.]* ` + rowWords + `(?: selected| affected| exported| returned)?|` +
		`(?:(?:total |number of )?` + rowWords + `(?:[ _]?count)?|count|anzahl|trailer|trl|trlr|footer|eof)(?:[ :=|]*\d[\d,.]*)?|` +
		`end of (?:file|report|data|export))$`)
	// weakLabel also matches names, such as "Total Energies", and so needs a row with no other text.
	weakLabel     = regexp.MustCompile(`^(?i:(?:` + totalWords + `)[ :].*|.* totals?|(?:generated|exported|printed)(?::| on| at| by).*)$`)
	amountPattern = regexp.MustCompile(`^[-+(]?\p{Sc}?\d[\d.,' ]*\p{Sc}?[-)]?$`)
)

// A footerCandidate is the last valid row of a file.
type footerCandidate struct {
	batch *Batch
	// sourceIndexes are the source columns of fields. A NULL field is empty.
	sourceIndexes []int
	fields        []string
}

// findFooterLabel returns the field that marks the file's last valid row as a total or trailer, if b has that row.
func (b *Batch) findFooterLabel() (label string, found bool) {
	if !b.hasLastRow || b.Len() == 0 {
		return "", false
	}
	c := newFooterCandidate(b)
	first := slices.IndexFunc(c.fields, func(field string) bool { return field != "" })
	if first < 0 {
		return "", false
	}
	if c.startsWithLabel(first) || c.isRowCount(first) || c.isUnlabelledSum() {
		return c.fields[first], true
	}
	for i := first + 1; i < len(c.fields); i++ {
		if c.isInnerLabel(i) {
			return c.fields[i], true
		}
	}
	return "", false
}

func newFooterCandidate(b *Batch) *footerCandidate {
	c := &footerCandidate{batch: b}
	r := b.in.newRow()
	_ = b.in.reader.newSplitter().splitRow(b.rowText(b.Len()-1), r) // The row has been split before.
	_, isJSONLines := b.in.reader.(*jsonReader)
	for sourceIndex, column := range b.in.columns {
		if column.name != "" && (!isJSONLines || b.in.isBound(sourceIndex)) {
			c.sourceIndexes, c.fields = append(c.sourceIndexes, sourceIndex), append(c.fields, b.in.getFieldText(r, sourceIndex))
		}
	}
	return c
}

func (in *Input) getFieldText(r *row, sourceIndex int) string {
	column, field := &in.columns[sourceIndex], r.fields[sourceIndex]
	if field == nil || column.fieldFormat == jsonValue && field[0] == 'n' {
		return ""
	}
	return strings.TrimSpace(string(column.formatField(field, nil)))
}

// listValuesAbove returns the values that the batch's earlier rows have in the column of field i.
func (c *footerCandidate) listValuesAbove(i int) []string {
	b := c.batch
	splitter := b.in.reader.newSplitter()
	r := b.in.newRow()
	values := make([]string, b.Len()-1)
	for index := range values {
		_ = splitter.splitRow(b.rowText(index), r) // The row has been split before.
		values[index] = b.in.getFieldText(r, c.sourceIndexes[i])
	}
	return values
}

func (c *footerCandidate) getLabel(i int) string { return strings.Trim(c.fields[i], labelPadding) }

func isTextField(field string) bool { return field != "" && !amountPattern.MatchString(field) }

// startsWithLabel matches "Total,,500" and "Row count,3", given the index of the first field that is not empty.
func (c *footerCandidate) startsWithLabel(first int) bool {
	label := c.getLabel(first)
	if totalLabel.MatchString(label) {
		return true
	}
	if slices.ContainsFunc(c.fields[first+1:], isTextField) {
		return false
	}
	return trailerLabel.MatchString(label) && !c.hasLabelsAbove(first) || weakLabel.MatchString(label) && slices.Contains(c.fields, "")
}

// hasLabelsAbove reports whether the column of field i has data that trailerLabel matches, such as "Line 1" and "Line 2".
func (c *footerCandidate) hasLabelsAbove(i int) bool {
	return slices.ContainsFunc(c.listValuesAbove(i), trailerLabel.MatchString)
}

// isInnerLabel matches "2025-01-31,Total,500", but neither the company in "7,Total,Paris" nor a category that earlier rows have too.
func (c *footerCandidate) isInnerLabel(i int) bool {
	return totalLabel.MatchString(c.getLabel(i)) &&
		(slices.Contains(c.fields, "") || slices.ContainsFunc(c.fields[i+1:], amountPattern.MatchString)) &&
		!slices.Contains(c.listValuesAbove(i), c.fields[i])
}

// isRowCount matches "T,3" and "3,," below three rows.
func (c *footerCandidate) isRowCount(first int) bool {
	rest := slices.DeleteFunc(slices.Clone(c.fields), func(field string) bool { return field == "" })
	b := c.batch
	rowsAbove := b.Line(b.Len()-1) - b.in.firstRowLine
	count, err := strconv.ParseInt(rest[len(rest)-1], 10, 64)
	switch {
	case err != nil || rowsAbove < minSummedRows:
		return false
	case len(rest) == 1:
		return len(c.fields) > 2 && count == rowsAbove
	default:
		// Some trailers also count the header and themselves.
		return len(rest) == 2 && rest[0] == "T" && count >= rowsAbove && count <= rowsAbove+2 && !slices.Contains(c.listValuesAbove(first), "T")
	}
}

// isUnlabelledSum matches ",,500" where the column adds up to 500.
// If the file has earlier batches, the value must be at least this batch's sum.
func (c *footerCandidate) isUnlabelledSum() bool {
	const tolerance, minPartialRows = 1e-9, 100
	b := c.batch
	if c.fields[0] != "" || b.Len() <= minSummedRows || slices.ContainsFunc(c.fields, isTextField) {
		return false
	}
	isPartial := b.firstLine > b.in.firstRowLine && b.Len() > minPartialRows
	for i, field := range c.fields {
		total := parseAmount(field)
		if total == 0 {
			continue
		}
		var sum, largest float64
		for _, text := range c.listValuesAbove(i) {
			n := parseAmount(text)
			sum += n
			largest = max(largest, math.Abs(n))
		}
		if math.Abs(total) > largest && (math.Abs(total-sum) <= tolerance*math.Abs(total) || isPartial && sum > largest && total > sum) {
			return true
		}
	}
	return false
}

// parseAmount reads a number with either decimal mark, and returns 0 for any other text.
func parseAmount(text string) float64 {
	n, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return n
}
