package configgen

import (
	"regexp"
	"strings"
	"sync"
)

// The patterns of column names. Each is matched against column.words.
var (
	identifierWords = compileSuffix(`id|key|code|no|nr|num|number|sku|symbol|ticker|uuid|guid|ref|isbn|ean|upc|gtin|nk|bk`)
	// codeWords matches columns whose digits may have leading zeros in a later file.
	codeWords = compileSuffix(`code|sku|zip|postcode|zipcode|phone|telephone|mobile|fax|` +
		`isbn|ean|upc|gtin|ssn|iban|(phone|fax|account|card)_(no|number)`)
	fractionWords = compileWord(`amount|amt|price|cost|total|revenue|sales|tax|discount|fee|` +
		`rate|balance|value|weight|net|gross|margin|profit|salary`)
	countWords = compileWord(`quantity|qty|count|units|score`)
	lineWords  = compileSuffix(`line|position`)
	timeWords  = compileSuffix(`date|day|time|timestamp|datetime|ts|dt|at|on|month|year|period|date_key`)

	// correctedWords matches attributes that usually change by correction, and so need no history.
	correctedWords = compileWord(`name|firstname|lastname|surname|email|phone|mobile|fax|description|comments?|notes?|url|website|label`)
	originalWords  = compileLazily(`^(date_)?(created|creation|signed_up|signup|registered|joined|added|` +
		`born|of_birth|birth|dob)(_(at|on|date|time))?$`)
	changedWords = compileLazily(`^(last_|date_)?(updated?|modified|changed?|effective|valid_from)` +
		`(_(at|on|date|time|timestamp|ts|from))?$`)
	snapshotWords = compileLazily(`^(snapshot|as_of|asof)(_(at|date|day|time))?$`)
	// loadWords matches load metadata, which differs in every delivery even if the member is unchanged.
	loadWords = compileLazily(`^(etl_|dw_|insert_|update_)?` +
		`(load|loaded|import|imported|batch|extract|extracted|export|exported|ingested|synced)_(id|at|date|time|ts)$`)
	onInsertWords  = compileLazily(`^insert_.*_`)
	onUpdateWords  = compileLazily(`^update_.*_`)
	sequenceWords  = compileLazily(`^(cdc_|source_)?(lsn|seq|sequence|scn|offset|change_(id|seq|no))$`)
	operationWords = compileLazily(`^(cdc_)?(op|operation|action|change_type)$`)
	deletedWords   = compileLazily(`^(is_|row_|fivetran_)?(deleted|removed|delete)(_(flag|ind))?$`)
	happenedWords  = compileWord(`event|occurred|sold|sale|order|ordered|transaction|booked|invoice|paid|^date$|^time$|^timestamp$|^ts$`)
)

// namePattern returns a regular expression for column names. It is compiled on first use, because every command
// initializes this package and only init needs it.
type namePattern func() *regexp.Regexp

func compileLazily(expression string) namePattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func compileSuffix(words string) namePattern { return compileLazily(`(^|_)(` + words + `)$`) }
func compileWord(words string) namePattern   { return compileLazily(`(^|_)(` + words + `)(_|$)`) }

func (c *column) matchesName(words namePattern) bool { return words().MatchString(c.words) }

// newNameMatcher returns a predicate for the columns whose name matches words.
func newNameMatcher(words namePattern) func(*column) bool {
	return func(c *column) bool { return c.matchesName(words) }
}

var (
	camelCaseBoundary = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
	nonWord           = regexp.MustCompile(`[^\pL\pN\pM]+`)
)

// toSnakeCase turns "InsertImportID" into insert_import_id.
func toSnakeCase(name string) string {
	return sanitizeName(camelCaseBoundary.ReplaceAllString(name, "$1${3}_$2$4"))
}

// sanitizeName turns "Amount ($)" into amount.
func sanitizeName(name string) string {
	return strings.Trim(nonWord.ReplaceAllString(strings.ToLower(name), "_"), "_")
}
