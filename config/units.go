package config

import "time"

// Bytes is an amount of memory. A file writes it as "512MB" or "2GiB".
type Bytes int64

// Duration is a length of time. A file writes it as "26h" or "90m".
type Duration = time.Duration

// Limit is a row count, such as "5", or a percentage of the rows, such as "20%".
type Limit string
