package script

import (
	"bytes"
	"compress/gzip"
	"io"
)

// Gzipped returns the text compressed with gzip.
func Gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // to memory
	_ = w.Close()
	return packed.String()
}
