package config

// Config describes a warehouse: its dimensions and its facts.
type Config struct {
	// Database is a connection string, or "embedded". Only the commands read it.
	Database string `mapstructure:"database"`
	// Timezone is the zone of times and dates that have none. The default is UTC.
	Timezone string `mapstructure:"timezone"`
	// Memory is the budget within which strategy "auto" stays. The default is 1GB.
	Memory Bytes `mapstructure:"memory"`
	// CacheDir holds the published key caches. The default is in the user's cache directory.
	CacheDir   string      `mapstructure:"cache_dir"`
	Dimensions []Dimension `mapstructure:"dimension"`
	Facts      []Fact      `mapstructure:"fact"`
	// Dir is the base directory of relative paths. [Read] sets it to the configuration file's directory.
	Dir string `mapstructure:"-"`
	// Warnings describes the settings that cannot take effect. [Read] and [Config.Resolve] fill it, and the commands print it.
	Warnings []string `mapstructure:"-"`

	// hasDefaults is true once defaults are filled in, after which they cannot be distinguished from explicit settings.
	hasDefaults bool `mapstructure:"-"`
}

// Dimension describes one slowly changing dimension.
type Dimension struct {
	Name   string `mapstructure:"name"`
	Table  string `mapstructure:"table"`
	Source Source `mapstructure:"source"`
	Feed   Feed   `mapstructure:"feed"`

	Key        []string `mapstructure:"key"`
	IgnoreCase bool     `mapstructure:"ignore_case"`

	Type0      []string `mapstructure:"type0"`
	Type1      []string `mapstructure:"type1"`
	Type1Scope Scope    `mapstructure:"type1_scope"`
	Type2      []string `mapstructure:"type2"`
	// Type3 and Type6 map a derived column to the column that it is derived from.
	Type3       map[string]string `mapstructure:"type3"`
	Type6       map[string]string `mapstructure:"type6"`
	Passthrough map[string]Pass   `mapstructure:"passthrough"`
	// Types gives the PostgreSQL types of columns that Starload creates.
	Types map[string]string `mapstructure:"types"`
	// Indexes are created if the table lacks them.
	Indexes []Index `mapstructure:"indexes"`

	Effective    string       `mapstructure:"effective"`
	Sequence     string       `mapstructure:"sequence"`
	DeletedWhen  DeletedWhen  `mapstructure:"deleted_when"`
	FirstVersion FirstVersion `mapstructure:"first_version"`
	Beginning    string       `mapstructure:"beginning"`
	// Placeholder gives, as text, the values of inferred and unknown members.
	Placeholder map[string]string `mapstructure:"placeholder"`

	MaxRejects Limit    `mapstructure:"max_rejects"`
	MaxDeletes Limit    `mapstructure:"max_deletes"`
	MaxChanges Limit    `mapstructure:"max_changes"`
	Strategy   Strategy `mapstructure:"strategy"`
	Layout     Layout   `mapstructure:"layout"`
}

// DeletedWhen says which source rows are deletes. Without Values, Column is a boolean.
type DeletedWhen struct {
	Column string   `mapstructure:"column"`
	Values []string `mapstructure:"values"`
}

// Layout names a dimension's housekeeping columns. [Config.Resolve] leaves an empty name empty, because an existing
// table may lack a default column but must have a named one.
type Layout struct {
	Surrogate string `mapstructure:"surrogate"`
	ValidFrom string `mapstructure:"valid_from"`
	ValidTo   string `mapstructure:"valid_to"`
	Current   string `mapstructure:"current"`
	Deleted   string `mapstructure:"deleted"`
	Inferred  string `mapstructure:"inferred"`
	InsertRun string `mapstructure:"insert_run"`
	UpdateRun string `mapstructure:"update_run"`

	Version          string `mapstructure:"version"`
	Previous         string `mapstructure:"previous"`
	Next             string `mapstructure:"next"`
	Latest           string `mapstructure:"latest"`
	LogicallyDeleted string `mapstructure:"logically_deleted"`
	Active           string `mapstructure:"active"`
	IsInsert         string `mapstructure:"is_insert"`
	IsUpdate         string `mapstructure:"is_update"`
	WrittenAt        string `mapstructure:"written_at"`
	LookupHash       string `mapstructure:"lookup_hash"`

	// OpenEnd is a date or time, "infinity" or "null".
	OpenEnd  string `mapstructure:"open_end"`
	End      End    `mapstructure:"end"`
	Sequence string `mapstructure:"sequence"`
	// Unknown is the unknown member's surrogate key, as text. The default is -1.
	Unknown string `mapstructure:"unknown"`
}

// Fact describes one fact table.
type Fact struct {
	Name      string            `mapstructure:"name"`
	Table     string            `mapstructure:"table"`
	Source    Source            `mapstructure:"source"`
	EventTime string            `mapstructure:"event_time"`
	Columns   []string          `mapstructure:"columns"`
	Types     map[string]string `mapstructure:"types"`
	// Key, if set, makes a row delivered again replace the stored or parked one.
	Key []string `mapstructure:"key"`
	// OnRepeat applies if neither --replace nor --append is given. The default is [RepeatFail].
	OnRepeat OnRepeat `mapstructure:"on_repeat"`
	// DateKeys maps a yyyymmdd column to the source time that it comes from.
	DateKeys   map[string]string `mapstructure:"date_keys"`
	MaxRejects Limit             `mapstructure:"max_rejects"`
	// DistributeBy is the column by which Citus distributes a table that Starload creates.
	DistributeBy string `mapstructure:"distribute_by"`
	// Partition, if set, partitions the table by ranges of EventTime, which are created as rows need them.
	Partition PartitionUnit `mapstructure:"partition"`
	// Indexes are created if the table lacks them.
	Indexes []Index `mapstructure:"indexes"`
	// ForeignKeys creates a foreign key for each lookup that lacks one.
	ForeignKeys bool     `mapstructure:"foreign_keys"`
	Lookups     []Lookup `mapstructure:"lookup"`
}

// Index lists the key columns of a B-tree index, in order. In TOML it is a column name or an array of names.
type Index []string

// Lookup gives a fact the surrogate key of one dimension.
type Lookup struct {
	Dimension string   `mapstructure:"dimension"`
	Key       []string `mapstructure:"key"`
	Column    string   `mapstructure:"column"`
	EventTime string   `mapstructure:"event_time"`
	// OnMiss stays empty when not set, since its default depends on the dimension's table.
	OnMiss    OnMiss `mapstructure:"on_miss"`
	MaxMisses Limit  `mapstructure:"max_misses"`
	// Rekey is true unless set.
	Rekey    *bool    `mapstructure:"rekey"`
	Strategy Strategy `mapstructure:"strategy"`
}

// Source says where rows come from: one of Path, Table and Query.
type Source struct {
	Path     string `mapstructure:"path"`
	Table    string `mapstructure:"table"`
	Query    string `mapstructure:"query"`
	Database string `mapstructure:"database"`
	// Caller is true if a Go program passes the rows to each load.
	Caller bool `mapstructure:"-"`

	AsOf     string              `mapstructure:"as_of"`
	Aliases  map[string][]string `mapstructure:"aliases"`
	Optional []string            `mapstructure:"optional"`
	MaxAge   Duration            `mapstructure:"max_age"`

	Format    string `mapstructure:"format"`
	Delimiter string `mapstructure:"delimiter"`
	Encoding  string `mapstructure:"encoding"`
	// Quote is one ASCII character, or [NoQuote]. It stays empty when not set, which means the double quote.
	Quote string `mapstructure:"quote"`
	// HeaderRows is the number of lines that are skipped before the header of a CSV or TSV file is searched for.
	HeaderRows *int `mapstructure:"header_rows"`
	// FooterRows is the number of last rows that are not data. If nil, a last row that looks like a total is refused.
	FooterRows *int `mapstructure:"footer_rows"`
	// Decimal is "." or ",".
	Decimal string `mapstructure:"decimal"`
	// DateOrder is "dmy", "mdy" or "ymd".
	DateOrder string `mapstructure:"date_order"`
	// Null lists further spellings of NULL. In a text column they count only if unquoted.
	Null []string `mapstructure:"null"`
	// Trim is true unless set: spaces around unquoted values are dropped.
	Trim *bool `mapstructure:"trim"`
}
