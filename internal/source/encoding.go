package source

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starload/starload/fault"
)

const (
	replacementCharacter = "\uFFFD"
	// nonUTF8Byte occurs in no valid UTF-8 text.
	nonUTF8Byte = 0xFF
)

var encodingsByBOM = map[string]string{"\xEF\xBB\xBF": "utf-8", "\xFF\xFE": "utf-16le", "\xFE\xFF": "utf-16be"}

// decodeText returns content as UTF-8. Input that is invalid in its encoding yields invalid UTF-8, which checkEncoding refuses.
func (in *Input) decodeText(content *bufio.Reader) (io.Reader, error) {
	name := in.options.Source.Encoding
	for mark, marked := range encodingsByBOM {
		if hasMagicPrefix(content, mark) {
			name = marked
			_, _ = content.Discard(len(mark)) // The bytes are buffered.
			break
		}
	}
	if name == "" {
		return content, nil
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, fault.Usage(fmt.Errorf(`source.encoding %q is unknown; use a name such as "windows-1252" or "utf-16le"`, name))
	}
	if encoding == unicode.UTF8 {
		return content, nil
	}
	in.encoding = name
	decoder := strictDecoder{Transformer: encoding.NewDecoder()}
	if encoded, err := encoding.NewEncoder().Bytes([]byte(replacementCharacter)); err == nil {
		decoder.encodedReplacement = encoded
	}
	return transform.NewReader(content, decoder), nil
}

// A strictDecoder overwrites with nonUTF8Byte the start of each U+FFFD that its decoder substituted for invalid input.
type strictDecoder struct {
	transform.Transformer
	// encodedReplacement is U+FFFD in the source encoding, or nil if that has none. The encodings that have it are stateless.
	encodedReplacement []byte
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	for decoded := dst[:nDst]; ; {
		i := bytes.Index(decoded, []byte(replacementCharacter))
		if i < 0 {
			return nDst, nSrc, err
		}
		isGenuine := false
		if d.encodedReplacement != nil {
			// Decoding again into a buffer that ends at i gives the offset in src of that character.
			_, offset, _ := d.Transformer.Transform(decoded[:i], src, atEOF)
			src, isGenuine = bytes.CutPrefix(src[offset:], d.encodedReplacement)
		}
		if !isGenuine {
			decoded[i] = nonUTF8Byte
			return nDst, nSrc, err
		}
		decoded = decoded[i+len(replacementCharacter):]
	}
}

// checkEncoding refuses text that is not valid UTF-8, with the line of the first invalid byte.
func (in *Input) checkEncoding(text []byte, firstLine int64) error {
	if utf8.Valid(text) {
		return nil
	}
	offset := 0
	for {
		c, size := utf8.DecodeRune(text[offset:])
		if c == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	cause := fmt.Errorf(`byte 0x%02X is not UTF-8; set source.encoding to the file's encoding, such as "windows-1252"`, text[offset])
	if in.encoding != "" {
		cause = fmt.Errorf("the line has a byte sequence that is not valid %s; correct the file, or source.encoding", in.encoding)
	}
	return newLineRefusal(in.name, firstLine+int64(countLineEnds(text[:offset])), cause)
}
