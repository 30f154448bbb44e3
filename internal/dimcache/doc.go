// Package dimcache builds, validates and publishes the key cache of a dimension.
//
//   - [FindFile] locates the cache file, and [File.OpenIfCurrent] maps it if it matches the table.
//   - [Builder.Build] reads a new [Cache] from the table, within a memory budget.
//   - A [Patch] collects what one transaction writes, and [Cache.Apply] brings a cache up to date with it.
//   - [Cache.Publish] saves a cache for other processes.
//   - [NewPartialStrategy] and [NewMergeStrategy] look keys up without a whole cache.
package dimcache
