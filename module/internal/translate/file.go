package translate

import (
	"cmp"
	"encoding/base64"
	"strings"
)

// file is an image or a document, given inline or by URL.
type file struct {
	image     bool
	url       string
	mediaType string
	data      string // base64
	name      text
	detail    text
}

const pdf = "application/pdf"

// appendFile adds the file at url, which may be a data URL. No url means that
// the client gave a file id, and only the provider that issued one can read it.
func (r *request) appendFile(parts []part, f file, url string) []part {
	rest, inline := strings.CutPrefix(url, "data:")
	header, data, _ := strings.Cut(rest, ",")
	switch {
	case url == "":
		r.refuse("file_id")
	case !inline:
		f.url = url
	case strings.HasSuffix(header, ";base64"):
		f.mediaType, _, _ = strings.Cut(header, ";")
		f.data = data
	default:
		r.refuse("a data URL that is not base64")
	}
	if strings.HasPrefix(f.mediaType, "text/") {
		return r.appendTextFile(parts, f)
	}
	return append(parts, part{file: &f})
}

// appendTextFile adds a text file as text, which every upstream can read.
func (r *request) appendTextFile(parts []part, f file) []part {
	content, err := base64.StdEncoding.DecodeString(f.data)
	if err != nil {
		r.refuse("a data URL that is not base64")
	}
	return appendText(appendText(parts, f.name), escape(strings.ToValidUTF8(string(content), "\uFFFD")))
}

// location is the file's URL, or its content as a data URL.
func (f *file) location() string {
	if f.url != "" {
		return f.url
	}
	return "data:" + f.mediaType + ";base64," + f.data
}

// filename is never empty, since OpenAI requires one with inline data.
func (f *file) filename() text { return cmp.Or(f.name, "document.pdf") }
