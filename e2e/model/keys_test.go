package model

import (
	"fmt"
	"time"
)

// keyKind is a business key's type. Members are numbers, and their keys sort as the numbers do.
type keyKind struct {
	types      []string
	ignoreCase bool
	// format returns a random one of the equivalent texts of member's key.
	format func(d random, member int) []string
	// member is the SQL that reads the number back.
	member string
}

// columnNames names the parts of a key.
func (k keyKind) columnNames(prefix string) []string {
	return []string{prefix + "id", prefix + "part"}[:len(k.types)]
}

func formatWith(formats ...string) func(random, int) []string {
	return func(d random, member int) []string { return []string{fmt.Sprintf(pickOne(d, formats...), member)} }
}

const lastDigits = "right(id::text, 5)::int"

var keyKinds = []keyKind{
	{types: []string{"text"}, format: formatWith("Cé%05d"), member: lastDigits},
	{types: []string{"varchar(20)"}, ignoreCase: true, format: formatWith("abé%05d", "ABé%05d", "aBé%05d"), member: lastDigits},
	{types: []string{"char(8)"}, format: formatWith("K%05d", `"K%05d "`), member: lastDigits},
	{types: []string{"integer"}, format: formatWith("%d", "%05d"), member: "id"},
	{types: []string{"numeric"}, format: formatWith("%d.5", "%d.50"), member: "floor(id)::int"},
	{types: []string{"uuid"}, format: formatWith("abcdef00-0000-0000-0000-%012d", "ABCDEF00000000000000%012d"), member: lastDigits},
	{types: []string{"date"}, member: "id - date '2000-01-01'", format: func(d random, member int) []string {
		return []string{time.Date(2000, 1, 1+member, 0, 0, 0, 0, time.UTC).Format(pickOne(d, time.DateOnly, "2006/01/02"))}
	}},
	{types: []string{"text", "bigint"}, member: "(right(id, 5)::int * 3 + part)::int", format: func(_ random, member int) []string {
		return []string{fmt.Sprintf("r%05d", member/3), fmt.Sprint(member % 3)}
	}},
}
