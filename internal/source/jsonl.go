package source

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/internal/identifier"
)

const (
	// headerSampleRows is the number of rows whose keys form the header of a JSON Lines file.
	headerSampleRows = 1000
	// maxCachedKeyBytes limits the total size of jsonSplitter.keys.
	maxCachedKeyBytes = 1 << 20
	unboundIndex      = -1
)

// jsonStart tells JSON Lines, or a JSON array of objects, from a CSV header.
var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*(\}|"([^"\\]|\\.)*"\s*:)`)

var errJSONArray = errors.New("it is one JSON array, and JSON Lines has one object on each line; convert it, for example with jq -c '.[]'")

// jsonReader reads JSON Lines. Its columns are the keys of the first rows, followed by an unnamed column for each other requested key.
type jsonReader struct {
	lineReader
	// indexByKey maps a normalized key to its index in Input.columns.
	indexByKey map[string]int
	// isKeySeen is true for each column that some row has.
	isKeySeen []*atomic.Bool
	// isFullySampled is true if sampleHeader read every row of the file.
	isFullySampled bool
	// redactors holds the *jsonSplitter values with which formatRawRow looks up keys.
	redactors sync.Pool
}

func (in *Input) openJSON(h fileHead) error {
	if bytes.HasPrefix(bytes.TrimSpace(h.text), []byte("[")) {
		return newRefusal(in.name, errJSONArray)
	}
	if bytes.IndexByte(h.text[:min(len(h.text), wordSize)], 0) >= 0 {
		return newRefusal(in.name, errNotText)
	}
	r := &jsonReader{lineReader: h.newLineReader(in, 0, findLastLineEnd, " \t\r\n"), indexByKey: make(map[string]int)}
	in.reader = r
	return r.sampleHeader(h)
}

// sampleHeader takes the header from the first rows.
func (r *jsonReader) sampleHeader(h fileHead) error {
	s := &jsonSplitter{keys: make(map[string]*jsonKey), findColumnIndex: r.addSampledKey}
	text, objects := h.text, 0
	if h.isWholeFile {
		// The keys of a footer are not columns.
		text = text[:r.findLastRows(text, r.in.options.footerRowCount())]
	}
	for found := (row{}); len(text) > 0 && objects < headerSampleRows; text = text[found.size:] {
		if s.splitRow(text, &found) != nil {
			break
		}
		if len(r.in.columns) > maxColumns {
			return newRefusal(r.in.name, errManyColumns)
		}
		if !found.isEmpty && found.cause == "" {
			objects++
		}
	}
	r.isFullySampled = h.isWholeFile && len(text) == 0
	r.in.isEmpty = r.isFullySampled && objects == 0
	return nil
}

func (r *jsonReader) addSampledKey(key string) int {
	sourceIndex := r.ensureColumn(identifier.NormalizeName(key))
	if !r.isKeySeen[sourceIndex].Swap(true) {
		r.in.columns[sourceIndex].name = key
	}
	return unboundIndex
}

// ensureColumn returns the column index of the normalized key name, and adds the column if it is new.
func (r *jsonReader) ensureColumn(name string) int {
	sourceIndex, ok := r.indexByKey[name]
	if !ok {
		sourceIndex = len(r.in.columns)
		r.indexByKey[name] = sourceIndex
		r.isKeySeen = append(r.isKeySeen, new(atomic.Bool))
		r.in.columns = append(r.in.columns, sourceColumn{fieldFormat: jsonValue})
	}
	return sourceIndex
}

// bindAllAliases binds each of bindings to all of its names, since each row may use another alias.
func (r *jsonReader) bindAllAliases(bindings []binding) {
	for i := range bindings {
		if b := &bindings[i]; !b.isFileDate {
			b.sourceIndexes = nil
			for _, name := range r.in.options.listSourceNames(b.Name) {
				b.sourceIndexes = append(b.sourceIndexes, r.ensureColumn(name))
			}
		}
	}
}

func (r *jsonReader) hasSeenColumn(sourceIndex int) bool { return r.isKeySeen[sourceIndex].Load() }

func (r *jsonReader) newSplitter() splitter {
	return &jsonSplitter{keys: make(map[string]*jsonKey), findColumnIndex: r.findBoundIndex, hashesUnlisted: r.in.options.HashesUnlisted}
}

func (r *jsonReader) findBoundIndex(key string) int {
	sourceIndex, ok := r.indexByKey[identifier.NormalizeName(key)]
	if !ok || !r.in.isBound(sourceIndex) {
		return unboundIndex
	}
	r.isKeySeen[sourceIndex].Store(true)
	return sourceIndex
}

// jsonKey is the exact text of a key, from its opening quote to the start of its value.
type jsonKey struct {
	text        string
	columnIndex int
	// next is the key that followed this one last time. Rows mostly repeat one order, so this prediction saves a map lookup.
	next *jsonKey
}

type jsonSplitter struct {
	findColumnIndex func(key string) int
	keys            map[string]*jsonKey
	keyBytes        int
	// start.next is the first key of the last row.
	start          jsonKey
	hashesUnlisted bool
}

func (s *jsonSplitter) splitRow(text []byte, r *row) (err error) {
	clear(r.fields)
	r.lineCount, r.cause, r.unlistedSum = 1, "", 0
	i := skipBlanks(text, 0)
	r.isEmpty = isLineEnd(byteAt(text, i))
	if !r.isEmpty {
		i, err = s.scanObject(text, i, r)
	}
	if errors.Is(err, errJSONSyntax) {
		// The line may hold more than one row, so none of its values can be trusted.
		clear(r.fields)
		end := indexOrLineEnd(text, i, '\n')
		r.cause = fmt.Sprintf("the line is not one JSON object: it goes wrong at byte %d", i+1)
		i, err = end, nil
	}
	r.size = skipLineEnd(text, i)
	return err
}

// scanObject reads the fields of the object at i, which must end its line.
func (s *jsonSplitter) scanObject(text []byte, i int, r *row) (_ int, err error) {
	if text[i] != '{' {
		return i, errJSONSyntax
	}
	i = skipBlanks(text, i+1)
	more := byteAt(text, i) != '}'
	if !more {
		i++
	}
	for key := &s.start; more; {
		if key, i, err = s.scanKey(key, text, i); err != nil {
			return i, err
		}
		start := skipBlanks(text, i)
		if i, err = skipValue(text, start, 0); err != nil {
			return i, err
		}
		if key.columnIndex != unboundIndex {
			if r.fields[key.columnIndex] != nil {
				r.cause = fmt.Sprintf("two keys of the row match one column; the second is %.80s", strings.TrimRight(key.text, ": \t"))
			}
			r.fields[key.columnIndex] = text[start:i]
		} else if s.hashesUnlisted {
			r.unlistedSum += hashUnlistedJSON(text[start:i])
		}
		if i, more, err = skipSeparator(text, i, '}'); err != nil {
			return i, err
		}
	}
	i = skipBlanks(text, i)
	if !isLineEnd(byteAt(text, i)) {
		return i, errJSONSyntax
	}
	return i, nil
}

// scanKey reads the key at the offset start, which follows the key last, and returns the offset of its value.
func (s *jsonSplitter) scanKey(last *jsonKey, text []byte, start int) (*jsonKey, int, error) {
	if guess := last.next; guess != nil {
		if end := start + len(guess.text); end <= len(text) && string(text[start:end]) == guess.text {
			return guess, end, nil
		}
	}
	quoted, end, err := skipKey(text, start)
	if err != nil {
		return nil, end, err
	}
	key := s.keys[string(text[start:end])]
	if key == nil {
		key = s.cacheKey(string(text[start:end]), quoted)
	}
	last.next = key
	return key, end, nil
}

func (s *jsonSplitter) cacheKey(text string, quoted []byte) *jsonKey {
	s.keyBytes += len(text)
	if s.keyBytes > maxCachedKeyBytes {
		clear(s.keys)
		s.keyBytes, s.start.next = 0, nil
	}
	key := &jsonKey{text: text, columnIndex: unboundIndex}
	if name, err := unquoteJSON(quoted, new([]byte)); err == nil {
		key.columnIndex = s.findColumnIndex(string(name))
	}
	s.keys[text] = key
	return key
}
