package bridge

import "bytes"

// Sealed reports whether Scrub could find anything in these bytes.
func Sealed(body []byte) bool { return bytes.Contains(body, []byte(marker)) }
