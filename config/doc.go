// Package config describes a warehouse's dimensions and facts.
//
// [Read] takes the description from a TOML file, as the commands do. A Go
// program can instead fill in a [Config] and hand it to the loaders, which call
// [Config.Resolve] to add the defaults and validate it. Either way, all problems
// are reported in one error, each with its setting, and no connection string ever
// appears in a message.
//
// Column names match whatever their case, spaces and punctuation.
// Every setting is listed in docs/configuration.md.
package config
